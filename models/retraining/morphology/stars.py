"""Labelled light curves, read from a table of photometry and a table of labels."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from rochelobe.schemas.errors import RochelobeError, UnreadableError
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.tables.frames import numbers, read_frame, texts
from rochelobe.schemas.tables.reading import read_table
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from rochelobe.schemas.verdicts import Unusable

BINARY_LABELS = (*MORPHOLOGIES, "eclipsing_other")
LOOK_ALIKES = ("rotational", "ellipsoidal")  # catalogues hide real binaries under these labels
PULSATORS = ("rrab", "rrc", "rrd", "rr_lyrae", "dsct", "delta_scuti", "cepheid", "lpv", "mira")
OTHER_LABELS = (
    *PULSATORS,
    *LOOK_ALIKES,
    *(
        "agn",
        "qso",
        "sn",
        "supernova",
        "cv",
        "nova",
        "yso",
        "white_dwarf",
        "pceb",
        "constant",
        "other",
        "not_eclipsing",
    ),
)
VALIDATION_SHARE = 0.12
KEYWORDS = ["label", "literature_label", "label_scheme", "period_origin", "split"]
COLUMNS = ["object_id", "period_days", "survey", "star_group", *KEYWORDS]


@dataclass(frozen=True, slots=True)
class LabelledStar:
    curve: LightCurve
    label: str  # one of `BINARY_LABELS`, or of `OTHER_LABELS`
    morphology: str | None  # where it can be trusted
    period_days: float | None
    period_trusted: bool
    survey: str
    held_out: bool  # from training, whatever the seed, so that any two models can be compared on these stars

    @property
    def is_binary(self) -> bool:
        return self.label in BINARY_LABELS


def read_stars(curves: Sequence[Path], labels: Sequence[Path], split: str = "train") -> list[LabelledStar]:
    """The stars of one split that have both a curve and a label. A row that names no split is for training."""
    table = pd.concat(map(_read_labels, labels))
    table = table[table.split.fillna("train") == split]
    if len(repeated := table.object_id[table.object_id.duplicated()]):
        raise RochelobeError(f"{repeated.iloc[0]} is labelled more than once")
    found = {curve.object_id: curve for path in curves for curve in _read_curves(path)}
    # Trusted morphologies are too few to spare unless they are all there is.
    scarce = table.morphology.count() < table.label.isin(BINARY_LABELS).sum() / 2
    precious = set(table.star_group[table.morphology.notna()]) if scarce else set()
    stars = [
        LabelledStar(
            curve=replace(found[row["object_id"]], period_days=None),
            label=row["label"],
            morphology=row["morphology"] if row["morphology"] in MORPHOLOGIES else None,
            period_days=row["period_days"] if row["period_days"] > 0 else None,
            period_trusted=row["period_days"] > 0 and row["period_origin"] == "catalogue",
            survey=row["survey"],
            held_out=row["star_group"] not in precious and is_held_out(row["star_group"]),
        )
        for row in table.sort_values("object_id").to_dict("records")
        if row["object_id"] in found
    ]
    if not stars:
        raise RochelobeError(f"no object_id of the {split} split is in both the curves and the labels")
    return stars


def is_held_out(name: str) -> bool:
    return zlib.crc32(name.encode()) < VALIDATION_SHARE * 2**32


def _read_curves(path: Path) -> list[LightCurve]:
    try:
        entries = read_table(path.name, path.read_bytes())
    except UnreadableError as error:
        raise RochelobeError(f"cannot read light curves from {path}: {error}") from error
    if faults := [entry for entry in entries if isinstance(entry, Unusable) and entry.is_fault]:
        raise RochelobeError(f"cannot read {faults[0].identity} from {path}: {faults[0].reason}")
    return [entry for entry in entries if isinstance(entry, LightCurve)]


def _read_labels(path: Path) -> pd.DataFrame:
    names = {name.replace("_", ""): name for name in COLUMNS} | {"period": "period_days"}
    try:
        frame = read_frame(path.read_bytes(), names, lambda found: "object_id" in found and "label" in found)
    except UnreadableError as error:
        raise RochelobeError(f"cannot read the columns object_id and label from {path}: {error}") from error
    table = frame.reindex(columns=COLUMNS)
    period_days, is_invalid = numbers(table.period_days)
    if is_invalid.any():
        raise RochelobeError(f"{path}, {frame.index.name} {frame.index[is_invalid][0]}: period_days is not a number")
    table = table.drop(columns="period_days").apply(texts).assign(period_days=period_days)
    table[KEYWORDS] = table[KEYWORDS].apply(lambda column: column.str.lower().str.replace(r"[- ]", "_", regex=True))
    table = table.mask(table == "").dropna(subset=["object_id", "label"])
    _refuse_unknown_labels(path, table)
    own_morphology = table.label.where(table.label.isin(MORPHOLOGIES) & (table.label_scheme != "shape"))
    return table.assign(
        morphology=table.literature_label if "literature_label" in frame else own_morphology,
        period_origin=table.period_origin.fillna("catalogue"),
        survey=table.survey.fillna(path.stem),
        star_group=table.star_group.fillna(table.object_id),
    )


def _refuse_unknown_labels(path: Path, table: pd.DataFrame) -> None:
    """A binary under another name must not be trained as a star that does not eclipse."""
    for column, known in (("label", (*BINARY_LABELS, *OTHER_LABELS)), ("literature_label", MORPHOLOGIES)):
        if len(unknown := table[column][~table[column].isin(known)].dropna()):
            raise RochelobeError(
                f"{path} has the unknown {column} {unknown.iloc[0]!r}: binaries must be {', '.join(BINARY_LABELS)}; "
                f"other stars, {', '.join(OTHER_LABELS)}"
            )
