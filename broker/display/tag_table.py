"""Tags as a file for TOPCAT and astropy: a row for each revision, ids as text, and a unit on every measure."""

import sys
import tempfile
from array import array
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import MaskedColumn, Table

from rochelobe.broker.display.printing import probability
from rochelobe.broker.display.table_writers import WRITERS
from rochelobe.broker.kafka.subscription import is_withdrawn, subject_of
from rochelobe.schemas.avro.writing import own_schema
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.tag_kinds import CV, MORPHOLOGIES, TAG_KINDS

_UNITS = {"deg": "deg", "arcsec": "arcsec", "days": "d", "jd": "d", "mjd": "d", "mag": "mag"}  # by a name's last word
_UCDS = {"tag_id": "meta.id;meta.main", "ra_deg": "pos.eq.ra;meta.main", "dec_deg": "pos.eq.dec;meta.main"}
_DTYPES: dict[str, type] = {"string": str, "boolean": bool, "int": np.int64, "long": np.int64, "double": np.float64}
_FIRST = ("object_id", "spectrum_id", "survey", "label", "probability", "is_current", "ra_deg", "dec_deg")
_DERIVED = {
    "probability": ("double", "That the label is right"),
    "is_current": ("boolean", "The highest revision read, and not withdrawn"),
    "withdrawn": ("boolean", "This revision takes back the earlier ones"),
    **{f"p_{label}": ("double", f"The probability of {label}") for label in (*MORPHOLOGIES, *CV.labels)},
    "lines": ("string", "The lines that drove the score, strongest first"),
    "rival_period_days": ("double", "The next best period"),
}


def _columns() -> dict[str, tuple[str, str]]:
    """The Avro type and the description of each single value in a tag of any kind."""
    columns = dict(_DERIVED)
    for field in (field for kind in TAG_KINDS for field in own_schema(f"{kind}_tag")["fields"]):
        avro_type = field["type"][-1] if isinstance(field["type"], list) else field["type"]
        if isinstance(avro_type, str) and field["name"] != "reason":
            columns.setdefault(field["name"], (avro_type, field["doc"]))
    columns["label"] = ("string", "What the object is; one that starts with not_ withdraws a tag")
    return {name: columns[name] for name in (*_FIRST, *columns)}


class TagTable:
    """Takes each object's revisions in rising order. Numbers are kept packed, with NaN for what a tag lacks."""

    def __init__(self) -> None:
        self._columns = _columns()
        self._values: dict[str, Any] = {
            name: [] if avro_type == "string" else array("d") for name, (avro_type, _) in self._columns.items()
        }
        self._latest_row: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._values["tag_id"])

    def add(self, tag: Mapping[str, Any]) -> None:
        if (earlier := self._latest_row.get(subject_of(tag))) is not None:
            self._values["is_current"][earlier] = False
        self._latest_row[subject_of(tag)] = len(self)
        row = {
            **tag,
            **{f"p_{label}": chance for label, chance in tag.get("probabilities", {}).items()},
            "probability": probability(tag),
            "withdrawn": is_withdrawn(tag),
            "is_current": not is_withdrawn(tag),
            "lines": ", ".join(line["name"] for line in tag.get("lines", [])),
            "rival_period_days": next(iter(tag.get("rival_periods_days", [])), None),
        }
        for name, values in self._values.items():
            if isinstance(values, list):
                values.append(sys.intern(row.get(name) or ""))
            else:
                values.append(np.nan if row.get(name) is None else row[name])

    def as_astropy(self) -> Table:
        return Table(list(map(self._column, self._columns)), copy=False)

    def _column(self, name: str) -> MaskedColumn:
        avro_type, description = self._columns[name]
        if avro_type == "string":
            values = np.array(self._values[name], str)
            missing = values == ""
        else:
            missing = np.isnan(self._values[name])
            values = np.where(missing, np.nan if avro_type == "double" else 0, self._values[name])
        return MaskedColumn(
            values.astype(_DTYPES[avro_type], copy=False),
            name,
            mask=missing,
            unit=_UNITS.get(name.rpartition("_")[2]),
            description=description,
            meta={"ucd": _UCDS[name]} if name in _UCDS else None,
        )


@contextmanager
def table_file(path: Path) -> Iterator[TagTable]:
    """A table that is written on leaving, whole or not at all. What cannot be written is refused on entering."""
    if (write := WRITERS.get(path.suffix.lower())) is None or path.is_dir():
        raise RochelobeError(f"{path} must be a file whose name ends in {', '.join(WRITERS)}")
    with _writing(path):
        folder = tempfile.TemporaryDirectory(prefix=".rochelobe-", dir=path.parent)
    with folder:
        table, has_failed = TagTable(), True
        try:
            yield table
            has_failed = False
        finally:
            if len(table) or not has_failed:  # a cluster out of reach must not empty yesterday's file
                with _writing(path):
                    write(table.as_astropy(), draft := Path(folder.name, path.name))
                    draft.replace(path)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RochelobeError(f"cannot write {path}: {error.strerror}") from error
