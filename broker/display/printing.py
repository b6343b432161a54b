"""Verdicts and tags on standard output, a line each as they come."""

import csv
import io
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields
from functools import partial
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from rochelobe.schemas.rows import Row, claims, is_new, probability
from rochelobe.schemas.tag_kinds import TAG_LABELS
from rochelobe.schemas.text import printable
from rochelobe.schemas.verdicts import CvVerdict, MorphologyVerdict

FORMULA_STARTS = ("=", "+", "-", "@")
TAG_COLUMNS = (
    *("tag_id", "revision", "alert_id", "backfill", "withdrawn"),
    *("spectrum_survey", "separation_arcsec", "morphology", "revised_because", "has_cv_spectrum"),
)

_VERDICT_COLUMNS = (
    *("object_id", "spectrum_id", "label", "probability"),
    *(field.name for kind in (MorphologyVerdict, CvVerdict) for field in fields(kind)),
    *("is_new", "known_as"),
)
_TABLE_LINE = "{:<24} {:<14} {:>5} {:>12}  {}"


def printer(output_format: str, extra_columns: Sequence[str] = (), flush: bool = False) -> Callable[[Row], None]:
    """Print the header, if the format has one, and return a function that prints a row."""
    columns = list(dict.fromkeys([*_VERDICT_COLUMNS, *extra_columns]))
    formats: dict[str, tuple[str | None, Callable[[Row], str]]] = {
        "jsonl": (None, _json),
        "csv": (",".join(columns), partial(_csv_line, columns)),
        "table": (_TABLE_LINE.format("object", "label", "prob", "period (d)", "notes"), _table_line),
    }
    header, line = formats[output_format]
    if header:
        print(header, flush=flush)
    return lambda row: print(line(row), flush=flush)


def _json(value: object) -> str:
    """Spaced as by json.dumps, which takes far longer over a fold's numbers, and is left what is not ASCII."""
    with suppress(PydanticSerializationError, UnicodeError):
        return to_json(value, indent=0).decode("ascii").replace(",\n", ", ").replace("\n", "")
    return json.dumps(value)


def _csv_line(columns: Sequence[str], row: Row) -> str:
    line = io.StringIO()
    row = {**row, "probability": probability(row), "is_new": is_new(row), "known_as": known_as(row)}
    csv.writer(line).writerow(_cell(row.get(name)) for name in columns)
    return line.getvalue().removesuffix("\r\n")


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return _json(value) if value else ""
    return no_formula(value) if isinstance(value, str) else value


def no_formula(text: str) -> str:
    """Text that a spreadsheet will not run."""
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text


def _table_line(row: Row) -> str:
    """A star that is tagged only for its outbursts is shown under that label."""
    said = claims(row)
    shown = next((claim for claim in said if claim["label"] in TAG_LABELS), row)
    others = [
        f"also {claim['label']} ({probability(claim) or 0:.2f})" if claim["label"] in TAG_LABELS else claim["label"]
        for claim in said
        if claim is not shown and claim["label"] != "undecided"
    ]
    chance, period_days = probability(shown), row.get("period_days")
    line = _TABLE_LINE.format(
        row.get("object_id") or row.get("spectrum_id") or "",
        shown["label"],
        "" if chance is None else f"{chance:.2f}",
        "" if period_days is None or shown is not row else f"{period_days:.6f}",
        ", ".join(filter(None, _notes(row if shown is row else {**row, "reason": None}, others))),
    )
    return printable(line.rstrip())


def _notes(row: Row, other_labels: list[str]) -> list[str | None]:
    outbursts = row.get("outbursts") or {}
    return [
        row.get("withdrawn") and "WITHDRAWN",
        *other_labels,
        row.get("reason"),
        f"{row['separation_arcsec']:.1f} arcsec from {row['spectrum_id']}" if "separation_arcsec" in row else None,
        row.get("n_detections") and f"{row['n_detections']} detections",
        row.get("n_rows_left_out") and f"{counted(row['n_rows_left_out'], 'row')} left out",
        outbursts.get("count") and counted(outbursts["count"], "outburst"),
        outbursts.get("is_in_outburst") and "in outburst",
        row.get("has_cv_spectrum") and "has a CV's spectrum",
        row.get("state"),
        row.get("kind_hint") and row["kind_hint"].replace("_", "-"),
        " ".join(line["name"] for line in row.get("lines", [])[:3]),
        f"{row['n_cv_spectra']} of {row['n_spectra']} spectra are a CV's" if row.get("n_spectra", 1) > 1 else None,
        known_in_words(row),
        row.get("revision") and f"revision {row['revision']}",
        (row.get("revised_because") or "").replace("_", " "),
        row.get("backfill") and "backfill",
        row.get("simulated") and f"simulated as {row['simulated']}",
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def known_as(row: Row) -> str | None:
    """The name of the nearest catalogued object that has one, or else of the catalogue."""
    known = row.get("known")
    return next((star["name"] for star in known if star["name"]), known[0]["catalogue"]) if known else None


def known_in_words(row: Row) -> str | None:
    if not (known := row.get("known")):
        return None if known is None else "new"
    kind = next((f" ({star['type']})" for star in known if star["type"]), "")
    rival = next((star for star in known if star["period_agrees"] is False), None)
    doubt = ""
    if rival and (ours_days := row.get("period_days")):
        ratio = {0.5: ", half of ours", 2: ", twice ours"}.get(round(rival["period_days"] / ours_days, 2), "")
        doubt = f", but {rival['catalogue']} has a period of {rival['period_days']:.7g} d{ratio}"
    return f"known as {known_as(row)}{kind}{doubt}"
