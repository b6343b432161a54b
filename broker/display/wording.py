"""A verdict or tag in words, the same at a terminal and on the web page."""

import math
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from rochelobe.broker.display.ephemeris import Eclipse, utc_of
from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.tag_kinds import LABELS_IN_WORDS

Fields = Mapping[str, Any]

GEOMETRY_HEADINGS = {
    "inclination_deg": "Inclination (deg)",
    "mass_ratio": "Mass ratio",
    "temperature_ratio": "Temperature ratio",
    "radius_sum": "Sum of radii / a",
    "fillout": "Fill-out",
    "e_cos_omega": "e cos(omega)",
}

_DECIMALS_WITHOUT_ERROR, _MOST_DECIMALS = 6, 10
_DURATIONS_S = {"d": DAY_S, "h": 3600, "min": 60}
_GEOMETRY_FORMATS = {"inclination_deg": ".1f", "radius_sum": ".3f", "e_cos_omega": ".3f"}
_TOTALITY: dict[object, str] = {True: "total: a minimum is flat", False: "partial"}

Facts = dict[str, str | None]


def label_in_words(label: str) -> str:
    return LABELS_IN_WORDS.get(label, label.replace("_", " "))


def facts(fields: Fields) -> dict[str, str]:
    """What is known, by heading. A tag of an earlier release lacks some fields."""
    chances = sorted(fields.get("probabilities", {}).items(), key=lambda item: -item[1])
    known = {
        "Probabilities": ", ".join(f"{label_in_words(label)} {chance:.2f}" for label, chance in chances),
        "Catalogues": _catalogues(fields),
        "Position": position(fields),
        **_ephemeris(fields),
        **_eclipses(fields),
        **_outbursts(fields),
        **_photometry(fields),
        **_spectrum(fields),
        "Survey": fields.get("survey"),
        "Model": fields.get("model_version"),
    }
    return {heading: text for heading, text in known.items() if text}


def geometry_facts(fields: Fields) -> dict[str, str]:
    geometry = fields.get("geometry") or {}
    return {
        heading: "{value:{0}} (68%: {low:{0}} to {high:{0}})".format(_GEOMETRY_FORMATS.get(name, ".2f"), **found)
        for name, heading in GEOMETRY_HEADINGS.items()
        if (found := geometry.get(name))
    }


def _catalogues(fields: Fields) -> str | None:
    """None if no catalogue was consulted."""
    if (known := fields.get("known")) is None:
        return None
    return "; ".join(map(_known_star, known)) or "new: in none that was consulted"


def _known_star(star: Fields) -> str:
    period = _shown(star, "period {period_days:.7g} d")
    return _listed(
        f"known as {star['name'] or 'an unnamed object'} in {star['catalogue']}",
        star["type"],
        _shown(star, "{separation_arcsec:.1f} arcsec away"),
        f"{period}, which disagrees with ours" if star.get("period_agrees") is False else period,
    )


def _ephemeris(fields: Fields) -> Facts:
    period, minimum = fields.get("period_days"), fields.get("primary_minimum_jd")
    chance, change = fields.get("period_probability"), fields.get("period_change_s_per_year")
    sureness = None if chance is None else f"{percent(chance)} likely to be the orbit itself"
    system = fields.get("time_system") or "BJD_TDB"
    return {
        "Period": period and _listed(f"{_with_error(period, fields.get('period_err_days'))} d", sureness),
        "Rival periods": ", ".join(rival_periods(fields).values()),
        "Period change": change and f"{_with_error(change, fields.get('period_change_err_s_per_year'))} s a year",
        "Primary minimum": minimum and f"{_with_error(minimum, fields.get('primary_minimum_err_days'))} {system}",
    }


def rival_periods(fields: Fields) -> dict[float, str]:
    """Each in days, and in words with its share."""
    rivals = zip_longest(fields.get("rival_periods_days", []), fields.get("rival_period_probabilities", []))
    return {days: f"{days:.6f} d" + ("" if share is None else f" ({percent(share)})") for days, share in rivals if days}


def _eclipses(fields: Fields) -> Facts:
    by_band = fields.get("primary_depth_by_band_mag", {})
    return {
        "Primary eclipse": _eclipse(fields, "primary"),
        "Depth by band": ", ".join(f"{band} {mag:.2f} mag" for band, mag in by_band.items() if band),
        "Secondary eclipse": _listed(_eclipse(fields, "secondary"), _shown(fields, "at phase {secondary_phase:.3f}")),
        "Totality": _TOTALITY.get(fields.get("is_total_eclipse")),
        "Minima": "too alike to tell apart: the primary may be the other" if fields.get("minima_are_alike") else None,
        "Maxima differ by": _shown(fields, "{maxima_difference_mag:.3f} mag"),
    }


def _eclipse(fields: Fields, which: str) -> str:
    depth_mag, duration_days = fields.get(f"{which}_depth_mag"), fields.get(f"{which}_duration_days")
    return _listed(
        depth_mag and f"{_with_error(depth_mag, fields.get(f'{which}_depth_err_mag'), 3)} mag deep",
        duration_days and "lasting {:.1f} {}".format(*_in_handy_unit(duration_days)),
    )


def _outbursts(fields: Fields) -> Facts:
    """A CV's own tag has its probability under `probabilities`; a light curve's verdict has it beside them."""
    chance, found = fields.get("cv_probability"), fields.get("outbursts") or {}
    last_jd = found.get("last_outburst_jd")
    return {
        "CV by outbursts": chance if chance is None else f"{percent(chance)} likely",
        "Outbursts": outbursts_in_words(fields),
        "Quiescent level": (_shown(found, "{quiescent_mag:.2f} mag") or "below the survey's limit") if found else None,
        "Last outburst": _listed(last_jd and _date(last_jd), found.get("is_in_outburst") and "on at the last epoch"),
        "Spectrum": "that of a CV too: the surest kind of candidate" if fields.get("has_cv_spectrum") else None,
    }


def outbursts_in_words(fields: Fields) -> str:
    found = fields.get("outbursts") or {}
    bound = "at least " if found.get("quiescent_mag") is None else ""
    return _listed(
        _shown(found, "{count} seen"),
        _shown(found, f"the highest {bound}{{amplitude_mag:.1f}} mag"),
        _shown(found, "about {spacing_days:.0f} d apart"),
    )


def _photometry(fields: Fields) -> Facts:
    first, last = fields.get("first_epoch_jd"), fields.get("last_epoch_jd")
    counts = (_shown(fields, "{n_detections:,} detections"), _shown(fields, "{n_limits:,} limits"))
    left_out = fields.get("n_rows_left_out")
    return {
        "Median brightness": _shown(fields, "{median_mag:.2f} mag"),
        "Phase coverage": _shown(fields, "{phase_coverage:.0%}"),
        "Epochs": first and " and ".join(filter(None, counts)),
        "Rows left out": left_out and f"{left_out:,}, as flagged, blank or not valid",
        "Span": first and last and f"{_date(first)} to {_date(last)}",
    }


def _spectrum(fields: Fields) -> Facts:
    return {
        "State": fields.get("state"),
        "Looks like": (fields.get("kind_hint") or "").replace("_", "-"),
        "He II / H-beta": _shown(fields, "{helium_ii_over_h_beta:.2f}"),
        "Signal to noise": _shown(fields, "{signal_to_noise:.1f} a pixel"),
        "Observed": _shown(fields, "MJD {mjd:.3f}"),
        "Separation": _shown(fields, "{separation_arcsec:.2f} arcsec between star and spectrum"),
    }


def equivalent_width(line: Fields) -> str:
    return _with_error(line["equivalent_width_angstrom"], line.get("equivalent_width_err_angstrom"), 1)


def line_in_words(line: Fields) -> str:
    return _listed(
        f"adds {line['contribution']:.2f} to the log-odds; equivalent width {equivalent_width(line)} Angstrom",
        _shown(line, "{width_km_s:.0f} km/s wide"),
        _shown(line, "peaks {peak_separation_km_s:.0f} km/s apart"),
    )


def position(fields: Fields) -> str | None:
    return _shown(fields, "{ra_deg:.5f} {dec_deg:+.5f}")


def percent(chance: float) -> str:
    """Never 0% or 100%, which no model can know."""
    return "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"


def eclipse_error(eclipse: Eclipse) -> str:
    if eclipse.error_days is None:
        return "unknown"
    size, unit = _in_handy_unit(eclipse.error_days)
    return f"± {math.ceil(size)} {unit}" + (", too uncertain to plan on" if eclipse.is_lost else "")


def _in_handy_unit(days: float) -> tuple[float, str]:
    unit, size_s = next((item for item in _DURATIONS_S.items() if days * DAY_S >= 2 * item[1]), ("s", 1))
    return days * DAY_S / size_s, unit


def _listed(*parts: Any) -> str:
    return ", ".join(filter(None, parts))


def _shown(fields: Fields, template: str) -> str | None:
    """None if a field that the template needs is unknown."""
    try:
        return template.format_map({name: value for name, value in fields.items() if value is not None})
    except KeyError:
        return None


def _with_error(value: float, error: float | None, decimals: int = _DECIMALS_WITHOUT_ERROR) -> str:
    if not (error and 0 < error < math.inf):
        return f"{value:.{decimals}f}"
    decimals = min(max(1 - math.floor(math.log10(error)), 0), _MOST_DECIMALS)
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def _date(jd: float) -> str:
    try:
        return f"{utc_of(jd):%Y-%m-%d}"
    except OverflowError:  # a user's table may count its days from anywhere
        return f"JD {jd:.1f}"
