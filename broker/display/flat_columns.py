"""The columns of a saved table: every single value of a tag or verdict of any kind, and the gist of the rest."""

from typing import Any

from rochelobe.broker.display.printing import known_as
from rochelobe.schemas.avro.writing import own_schema
from rochelobe.schemas.measures import GEOMETRY_NAMES
from rochelobe.schemas.rows import Row, claims, is_new, is_withdrawn, kind_of, probability
from rochelobe.schemas.tag_kinds import TAG_KINDS, TAG_LABELS

_ESTIMATE_ENDINGS = {"value": "", "low": "_low", "high": "_high"}

# Each is a column, with the part that fills it, its Avro type and its description.
_KNOWN_COLUMNS = {
    "known_catalogue": ("catalogue", "string", "That of the nearest catalogued object"),
    "known_type": ("type", "string", "Its type there"),
    "known_separation_arcsec": ("separation_arcsec", "double", "From it"),
}
_KNOWN_PERIOD_COLUMNS = {
    "known_period_days": ("period_days", "double", "Of the nearest catalogued object that has one"),
    "known_period_agrees": ("period_agrees", "boolean", "With period_days"),
}
_OUTBURST_COLUMNS = {
    "quiescent_mag": ("quiescent_mag", "double", "Between outbursts"),
    "n_outbursts": ("count", "int", "That were seen"),
    "outburst_amplitude_mag": ("amplitude_mag", "double", "Of the highest"),
    "outburst_spacing_days": ("spacing_days", "double", "The median between them"),
    "is_in_outburst": ("is_in_outburst", "boolean", "At the last epoch"),
    "last_outburst_jd": ("last_outburst_jd", "double", "The date of the latest"),
}
_LINE_COLUMNS = {
    "line_equivalent_width_angstrom": ("equivalent_width_angstrom", "double", "Of the first of the lines"),
    "line_equivalent_width_err_angstrom": ("equivalent_width_err_angstrom", "double", "One sigma"),
    "line_width_km_s": ("width_km_s", "double", "Its full width at half maximum"),
    "line_peak_separation_km_s": ("peak_separation_km_s", "double", "If it has two peaks"),
}

_FIRST = ("object_id", "spectrum_id", "survey", "label", "probability", "is_current", "ra_deg", "dec_deg")
_DERIVED = {
    "label": ("string", "What the object is; one that starts with not_ withdraws a tag"),
    "probability": ("double", "That the label is right"),
    "is_current": ("boolean", "The highest revision read, and not withdrawn; of a verdict, that it would be tagged"),
    "withdrawn": ("boolean", "This revision takes back the earlier ones"),
    **{
        f"p_{label}": ("double", f"The probability of {label}")
        for kind in TAG_KINDS.values()
        for label in kind.labels
        if any(field["name"] == "probabilities" for field in own_schema(f"{kind.name}_tag")["fields"])
    },
    "lines": ("string", "The lines that drove the score, strongest first"),
    "rival_period_days": ("double", "The next best period"),
}
_LAST = {
    "kind": ("string", f"Of tag: {', '.join(TAG_KINDS)}"),
    "is_new": ("boolean", "In no catalogue that was consulted; empty without a catalogue or a position"),
    "known_as": ("string", "The name of the nearest catalogued object"),
    **{
        name: (avro_type, description)
        for columns in (_KNOWN_COLUMNS, _KNOWN_PERIOD_COLUMNS, _OUTBURST_COLUMNS, _LINE_COLUMNS)
        for name, (_, avro_type, description) in columns.items()
    },
    **{
        name + ending: ("double", f"The {part} end of its 68% interval" if ending else "From the light curve's shape")
        for name in GEOMETRY_NAMES
        for part, ending in _ESTIMATE_ENDINGS.items()
    },
    "n_spectra": ("int", "With --one-per-star: the star's spectra"),
    "n_cv_spectra": ("int", "Those of them that are CV candidates"),
    "other_spectrum_ids": ("string", "Those that have no row"),
}


def _columns() -> dict[str, tuple[str, str]]:
    columns = dict(_DERIVED)
    for field in (field for kind in TAG_KINDS for field in own_schema(f"{kind}_tag")["fields"]):
        avro_type = field["type"][-1] if isinstance(field["type"], list) else field["type"]
        if isinstance(avro_type, str):
            columns.setdefault(field["name"], (avro_type, field["doc"]))
    return {name: columns[name] for name in (*_FIRST, *columns)} | _LAST


COLUMNS = _columns()  # the Avro type and the description of each


def flat_row(row: Row) -> dict[str, Any]:
    """It may lack columns that would be empty, and hold fields that are no column."""
    said, known, lines = claims(row), row.get("known") or [], row.get("lines") or []
    flat = {
        **row,
        **{f"p_{label}": chance for claim in said for label, chance in (claim.get("probabilities") or {}).items()},
        "kind": kind_of(row),
        "probability": probability(row),
        "withdrawn": is_withdrawn(row) if row.get("tag_id") else None,
        "is_current": any(claim["label"] in TAG_LABELS and not is_withdrawn(claim) for claim in said),
        "lines": ", ".join(line["name"] for line in lines),
        "rival_period_days": next(iter(row.get("rival_periods_days") or []), None),
        "is_new": is_new(row),
        "known_as": known_as(row),
    }
    for name, estimate in (row.get("geometry") or {}).items():
        flat |= {name + ending: estimate[part] for part, ending in _ESTIMATE_ENDINGS.items()}
    for columns, record in (
        (_KNOWN_COLUMNS, next(iter(known), None)),
        (_KNOWN_PERIOD_COLUMNS, next((star for star in known if star["period_days"]), None)),
        (_OUTBURST_COLUMNS, row.get("outbursts")),
        (_LINE_COLUMNS, next(iter(lines), None)),
    ):
        if record:
            flat |= {name: record.get(part) for name, (part, *_) in columns.items()}
    return flat
