"""Verdicts and tags on standard output, a line each as they come."""

import csv
import io
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import Any

from rochelobe.schemas.text import printable
from rochelobe.schemas.verdicts import CvVerdict, MorphologyVerdict

Row = Mapping[str, Any]

TAG_COLUMNS = (
    *("tag_id", "revision", "alert_id", "backfill", "withdrawn"),
    *("spectrum_survey", "separation_arcsec", "morphology"),
)

_VERDICT_COLUMNS = (
    *("object_id", "spectrum_id", "label", "probability"),
    *(field.name for kind in (MorphologyVerdict, CvVerdict) for field in fields(kind)),
)
_TABLE_LINE = "{:<24} {:<14} {:>5} {:>12}  {}"


def as_row(verdict: MorphologyVerdict | CvVerdict) -> dict[str, Any]:
    """Like dataclasses.asdict, which takes longer than classifying a spectrum."""
    row = {name: getattr(verdict, name) for name in verdict.__dataclass_fields__}
    if isinstance(verdict, CvVerdict):
        row["lines"] = [{name: getattr(line, name) for name in line.__dataclass_fields__} for line in verdict.lines]
    return row


def probability(row: Row) -> float | None:
    """That the label is right."""
    value: float | None = (row.get("probabilities") or {}).get(row.get("label"))
    return value


def printer(output_format: str, extra_columns: Sequence[str] = (), flush: bool = False) -> Callable[[Row], None]:
    """Print the header, if the format has one, and return a function that prints a row."""
    columns = list(dict.fromkeys([*_VERDICT_COLUMNS, *extra_columns]))
    formats: dict[str, tuple[str | None, Callable[[Row], str]]] = {
        "jsonl": (None, json.dumps),
        "csv": (",".join(columns), partial(_csv_line, columns)),
        "table": (_TABLE_LINE.format("object", "label", "prob", "period (d)", "notes"), _table_line),
    }
    header, line = formats[output_format]
    if header:
        print(header, flush=flush)
    return lambda row: print(line(row), flush=flush)


def _csv_line(columns: Sequence[str], row: Row) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(probability(row) if name == "probability" else _cell(row.get(name)) for name in columns)
    return line.getvalue().removesuffix("\r\n")


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value) if value else ""
    return no_formula(value) if isinstance(value, str) else value


def no_formula(text: str) -> str:
    """Text that a spreadsheet will not run."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _table_line(row: Row) -> str:
    notes = [
        row.get("withdrawn") and "WITHDRAWN",
        row.get("reason"),
        f"{row['separation_arcsec']:.1f} arcsec from {row['spectrum_id']}" if "separation_arcsec" in row else None,
        row.get("n_detections") and f"{row['n_detections']} detections",
        row.get("state"),
        " ".join(line["name"] for line in row.get("lines", [])[:3]),
        row.get("known_as") and f"known as {row['known_as']}",
        row.get("revision") and f"revision {row['revision']}",
        row.get("backfill") and "backfill",
        row.get("simulated") and f"simulated as {row['simulated']}",
    ]
    chance, period_days = probability(row), row.get("period_days")
    line = _TABLE_LINE.format(
        row.get("object_id") or row.get("spectrum_id") or "",
        row["label"],
        "" if chance is None else f"{chance:.2f}",
        "" if period_days is None else f"{period_days:.6f}",
        ", ".join(filter(None, notes)),
    )
    return printable(line.rstrip())
