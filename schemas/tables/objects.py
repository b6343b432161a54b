"""Which rows of a table belong to which object. A wrong guess would split or merge stars, so doubt is an error."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.astro.positions import direction, separation_deg
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.tables.columns import Columns
from rochelobe.schemas.tables.frames import factorized, numbers
from rochelobe.schemas.tables.headings import spelling
from rochelobe.schemas.tables.joining import ARCHIVE_ID, lowest_ids_nearby
from rochelobe.schemas.tables.names import LOOSE_IDS, TIMES
from rochelobe.schemas.tables.python_tables import is_list

MAX_SPREAD_ARCSEC = 5

_FEW_ROWS = 12  # no star with fewer can be classified
_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d\d", re.IGNORECASE)

Groups = tuple[Ints, list[str]]  # for each row an index into the names, which are in order of first appearance


class Objects:
    """A table's rows by object, with what is done for all objects at once, since there may be millions."""

    def __init__(self, index: Ints, names: list[str]) -> None:
        self.index, self.names = index, names
        self.is_in_order = bool((index[1:] >= index[:-1]).all())
        self.sizes = np.bincount(index)
        self._bounds = [0, *np.cumsum(self.sizes).tolist()]

    @cached_property
    def order(self) -> Ints:
        return np.argsort(self.index, kind="stable")

    def rows(self, number: int) -> Ints:
        return self.order[self._bounds[number] : self._bounds[number + 1]]

    def last(self, rows: Ints, keys: Floats) -> Ints:
        """For each object, its row of these with the highest key, or -1. NaN is highest; a later row wins ties."""
        owners, keys = self.index[rows], np.nan_to_num(keys[rows], nan=np.inf)
        highest, lasts = np.full(len(self.names), -np.inf), np.full(len(self.names), -1)
        np.maximum.at(highest, owners, keys)
        is_highest = keys == highest[owners]
        np.maximum.at(lasts, owners[is_highest], rows[is_highest])
        return lasts

    def count(self, is_chosen: Bools) -> Ints:
        return np.bincount(self.index[is_chosen], minlength=len(self.names))


def spectra_in(table: Columns, default_name: str) -> Objects:
    if "spectrum_id" in table:
        return Objects(*_groups(table.frame["spectrum_id"]))
    rows = len(table.frame)
    if is_list(table.frame["flux"].iloc[0]) and rows > 1:
        return Objects(np.arange(rows), [f"{default_name} {row}" for row in table.frame.index])
    return Objects(np.zeros(rows, int), [default_name])


def stars_in(table: Columns, default_name: str) -> Objects:
    groups = _groups(table.frame["object_id"]) if "object_id" in table else _loose_groups(table)
    if groups is None:
        _check_one_star(table)
        name = str(table.frame["header_id"].iloc[0]) if "header_id" in table else default_name
        return Objects(np.zeros(len(table.frame), int), [name])
    is_archive = "catflags" in table or spelling(table.heading("band")) in ("filtercode", "filterid")
    if is_archive and len(groups[1]) > 1 and all(map(ARCHIVE_ID.fullmatch, groups[1])):
        table.frame["oid"] = groups[0]
        groups = _joined_by_position(table, *groups)
    return Objects(*groups)


def _groups(ids: "pd.Series[Any]") -> Groups:
    index, found = factorized(ids)
    names = found.tolist()
    is_float = pd.api.types.is_float_dtype(ids)
    largest_exact = 2.0 ** (np.finfo(ids.dtype.type).nmant + 1) if is_float else np.inf
    for name in names if is_float else found[found.str.contains("+", regex=False)]:
        if _ROUNDED_ID.fullmatch(name) or (is_float and abs(float(name or 0)) > largest_exact):
            raise UnreadableError(f"the id {name} was rounded as a number, which can merge stars: save ids as text")
    return index, [name.removesuffix(".0") for name in names] if is_float else names


def _loose_groups(table: Columns) -> Groups | None:
    """From a column such as `id` or `name`, unless it only numbers the rows."""
    found = {name: _groups(table.frame[name]) for name in LOOSE_IDS if name in table}
    found = {name: groups for name, groups in found.items() if groups[1] != [""] and not _numbers_rows(*groups)}
    if not found:
        return None
    (name, (index, names)), *others = found.items()
    advice = "name the column of stars object_id, or delete it if all rows are one star"
    for other, (other_index, _) in others:
        if not np.array_equal(index, other_index):
            raise UnreadableError(f"the columns {name} and {other} divide the rows differently: {advice}")
    if len(names) >= _FEW_ROWS > np.bincount(index).max():
        raise UnreadableError(f"the column {name} has {len(names)} values in {len(index)} rows: {advice}")
    return index, names


def _numbers_rows(index: Ints, names: list[str]) -> bool:
    """Each row has its own value, and they differ only in their digits."""
    return 1 < len(names) == len(index) and pd.Index(names).str.replace(r"[-\d]+", "", regex=True).nunique() == 1


def _check_one_star(table: Columns) -> None:
    advice = "so they are not one star: name the column of stars object_id"
    directions = direction(*table.positions)
    if len(known := directions[np.isfinite(directions[:, 0])]):
        spread_arcsec = 3600 * separation_deg(known, np.median(known, axis=0)).max()
        if spread_arcsec > MAX_SPREAD_ARCSEC:
            raise UnreadableError(f"its rows have no id and lie {spread_arcsec:.0f} arcseconds apart, {advice}")
    if "mag" in table:
        epochs = pd.DataFrame({name: numbers(table.frame[name])[0] for name in (*TIMES, "mag") if name in table})
        if "band" in table:
            epochs["band"] = factorized(table.frame["band"])[0]
        epochs = epochs.drop_duplicates()
        if epochs.drop(columns="mag").duplicated(keep=False).sum() > max(_FEW_ROWS, 0.9 * len(epochs)):
            raise UnreadableError(f"its rows have no id and give several magnitudes for each time and band, {advice}")


def _joined_by_position(table: Columns, index: Ints, names: list[str]) -> Groups:
    centres = pd.DataFrame(direction(*table.positions)).groupby(index).median().to_numpy()
    if not np.isfinite(centres).all():
        table.check(np.arange(len(index)), ("ra", "dec"))
        raise UnreadableError(
            "the ZTF archive gives one star an oid for each band and field, and without ra and dec they cannot be "
            "joined: keep those columns, or add a column object_id"
        )
    merged, stars = pd.factorize(np.array(lowest_ids_nearby(names, centres)))
    return merged[index], stars.tolist()
