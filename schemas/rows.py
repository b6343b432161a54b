"""A tag or a verdict as a mapping from its fields' names, and what can be told from one of any kind."""

from collections.abc import Mapping
from typing import Any

from rochelobe.schemas.tag_kinds import CV, MORPHOLOGY, OUTBURST, WITHDRAWALS
from rochelobe.schemas.verdicts import CvVerdict, MorphologyVerdict

Row = Mapping[str, Any]


def as_row(verdict: MorphologyVerdict | CvVerdict) -> dict[str, Any]:
    """Like dataclasses.asdict, which takes longer than classifying a spectrum."""
    row = {name: getattr(verdict, name) for name in verdict.__dataclass_fields__}
    if isinstance(verdict, CvVerdict):
        row["lines"] = [{name: getattr(line, name) for name in line.__dataclass_fields__} for line in verdict.lines]
    return row


def kind_of(row: Row) -> str:
    """The kind of tag that it is, or that a verdict would become."""
    if tag_id := row.get("tag_id"):
        return str(tag_id).partition("/")[0]
    return row.get("kind") or (CV.name if row.get("spectrum_id") else MORPHOLOGY.name)


def subject_of(tag: Row) -> str:
    """What all the revisions of one tag share."""
    return str(tag["tag_id"]).rpartition("/")[0]


def is_withdrawn(tag: Row) -> bool:
    return tag["label"] in WITHDRAWALS or bool(tag.get("withdrawn"))


def probability(row: Row) -> float | None:
    """That the label is right."""
    value: float | None = (row.get("probabilities") or {}).get(row.get("label"))
    return value


def is_new(row: Row) -> bool | None:
    """That no catalogue has it. None if none was consulted, or if it has no position."""
    return None if row.get("known") is None else not row["known"]


def claims(row: Row) -> list[Row]:
    """The row, and for a light curve's verdict with a CV's outbursts also the second tag that it would become."""
    if row.get("tag_id") or (label := row.get("cv_label")) not in OUTBURST.labels:
        return [row]
    return [row, {**row, "kind": OUTBURST.name, "label": label, "probabilities": {label: row.get("cv_probability")}}]
