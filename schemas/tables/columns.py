"""A frame's columns as values in our units, with messages that name the cell at fault."""

from collections.abc import Callable, Container, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.astro.angles import angle_deg
from rochelobe.schemas.astro.positions import is_on_sky
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.tables.frames import BLANKS, factorized, numbers, texts
from rochelobe.schemas.tables.headings import heading_of, note
from rochelobe.schemas.tables.units import factor

Parsed = tuple[Floats, Bools]  # the values, NaN where blank, and which cells are not valid

YES, NO = ("t", "true", "1", "+1", "y", "yes"), ("f", "false", "0", "-1", "n", "no")

_THREE_FIELDS = r"^(?P<whole>[+-]?\d+)[: ]+(?P<minutes>[0-5]?\d)[: ]+(?P<seconds>[0-5]?\d(?:\.\d*)?|60(?:\.0*)?)$"


class Columns:
    """Each column is parsed once for all objects; a cell that is not valid spoils only its own object."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.names = frozenset(frame.columns)
        self.blank: Floats = np.broadcast_to(np.nan, len(frame))
        self._parsed: dict[tuple[str, object], Floats] = {}
        self._faults: list[tuple[str, Bools, str]] = []

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def heading(self, name: str) -> str:
        return heading_of(self.frame, name)

    def place(self, row: int) -> str:
        return f"{self.frame.index.name} {self.frame.index[row]}"

    def scale(self, name: str) -> float:
        return factor(name, note(self.heading(name)))

    def numbers(self, name: str, parse: Callable[["pd.Series[Any]"], Parsed] = numbers) -> Floats:
        """Not to be changed. All NaN if there is no such column; cells that are not valid are left for `check`."""
        if name not in self.names:
            return self.blank
        if (name, parse) not in self._parsed:
            scale = self.scale(name)
            values, is_invalid = parse(self.frame[name])
            self._parsed[name, parse] = values if scale == 1 else values * scale
            self.mark(name, is_invalid, "is not a value that this column can hold")
        return self._parsed[name, parse]

    def mark(self, name: str, is_wrong: Bools, complaint: str) -> None:
        if is_wrong.any():
            self._faults.append((name, is_wrong, complaint))

    @property
    def has_faults(self) -> bool:
        return bool(self._faults)

    def check(self, rows: Ints, names: Container[str] | None = None) -> None:
        """Raises UnreadableError for the first fault marked so far in these rows, and if given these columns."""
        for name, is_wrong, complaint in self._faults:
            if (names is None or name in names) and (wrong := rows[is_wrong[rows]]).size:
                cell = texts(self.frame[name].iloc[wrong[:1]]).item()
                cell = ascii(cell.removesuffix(".0") if self.frame[name].dtype == float else cell[:40])
                raise UnreadableError(f"{self.place(wrong[0])}: {name} {cell} {complaint}")

    @cached_property
    def positions(self) -> tuple[Floats, Floats]:
        """RA and Dec in degrees, from degrees or sexagesimal text. Both are NaN unless both are known."""
        if "ra" not in self.names or "dec" not in self.names:
            return self.blank, self.blank
        is_hours = note(self.heading("ra")).lower() not in ("d:m:s", "dms", "dd:mm:ss")
        ra_deg = self.numbers("ra", lambda column: _angles(column, is_hours, self.scale("ra")))
        dec_deg = self.numbers("dec", lambda column: _angles(column, False, self.scale("dec")))
        self.mark("ra", ~np.isnan(ra_deg) & ~is_on_sky(ra_deg, 0), "is not in degrees or in hours, minutes and seconds")
        self.mark("dec", ~np.isnan(dec_deg) & ~is_on_sky(0, dec_deg), "is not in degrees")
        is_known = is_on_sky(ra_deg, dec_deg)
        return np.where(is_known, ra_deg, np.nan) % 360, np.where(is_known, dec_deg, np.nan)

    def position(self, rows: Ints) -> tuple[float, float] | None:
        """The last that `rows` give."""
        ra_deg, dec_deg = self.positions
        self.check(rows, ("ra", "dec"))
        known = rows[np.isfinite(ra_deg[rows])]
        return (float(ra_deg[known[-1]]), float(dec_deg[known[-1]])) if known.size else None


def coded(codes: Mapping[str, float], otherwise: float | None = None) -> Callable[["pd.Series[Any]"], Parsed]:
    """A parser of words, in any case. A word that `codes` lacks is not valid, unless it means `otherwise`."""

    def parse(column: "pd.Series[Any]") -> Parsed:
        index, words = factorized(column)
        words = words.str.lower().str.replace(r"[.,]0+$", "", regex=True)
        values = np.array([codes.get(word, np.nan if word in BLANKS else otherwise) for word in words], float)
        return values[index], (np.isnan(values) & ~words.isin(BLANKS))[index]

    return parse


FLAGS = coded(dict.fromkeys(YES, 1) | dict.fromkeys(NO, 0))


def or_else(values: Floats, others: Floats) -> Floats:
    return np.where(np.isnan(values), others, values)


def _angles(column: "pd.Series[Any]", is_hours: bool, scale: float) -> Parsed:
    """Astropy takes 0.1 ms for an angle, so the form in which catalogues give millions does not go through it."""
    if pd.api.types.is_numeric_dtype(column) or not texts(column).str.contains("[^-+.,0-9]").any():
        return numbers(column)
    text = texts(column)
    fields = pc.extract_regex(pa.array(text), _THREE_FIELDS)
    whole, minutes, seconds = (np.asarray(pc.struct_field(fields, at).cast("float64")) for at in range(3))
    values = np.copysign(abs(whole) + minutes / 60 + seconds / 3600, whole) * (15 if is_hours else 1) / scale
    is_other = np.isnan(values)
    values[is_other], is_text = numbers(text[is_other])
    is_other[is_other] = is_text
    index, spelt = pd.factorize(text[is_other])
    values[is_other] = np.array([angle_deg(cell, is_hours) / scale for cell in spelt])[index]
    return values, is_other & np.isnan(values)
