"""A catalogue sorted by HEALPix cell into an Arrow file. Processes map that file, and so share its memory."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import hpgeom
import numpy as np
import pyarrow as pa
from platformdirs import user_cache_path

from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.positions import direction, separation_deg
from rochelobe.schemas.errors import RochelobeError

FORMAT_VERSION = 2

_FINEST_ORDER = 14  # cells of 13 arcseconds, whose numbers fit 32 bits
_CELL_SIZES_ARCSEC = [float(hpgeom.nside_to_resolution(1 << order, "arcseconds")) for order in range(_FINEST_ORDER + 1)]
_MAX_MATCHES = 10  # with _MAX_TEXT, so that no catalogue can make a tag too large to send
_MAX_TEXT = 200


class CatalogueIndex:
    def __init__(self, path: Path) -> None:
        self._stars = _indexed(path)
        self._cells, self._ra_deg, self._dec_deg = (_view(self._stars[name]) for name in ("cell", "ra_deg", "dec_deg"))

    def within(self, ra_deg: Floats, dec_deg: Floats, radius_arcsec: float) -> Iterator[tuple[int, dict[str, Any]]]:
        """For each match, which position it is near, and its name, type, period_days and separation_arcsec."""
        # A cell and its neighbours reach over half of a cell's size from any point in it.
        order = max(order for order, size in enumerate(_CELL_SIZES_ARCSEC) if size >= 2 * radius_arcsec)
        own = hpgeom.angle_to_pixel(1 << order, ra_deg, dec_deg)
        around = np.column_stack([own, hpgeom.neighbors(1 << order, own).reshape(-1, 8)])  # -1 where there is none
        edges = np.maximum([around, around + 1], 0) << 2 * (_FINEST_ORDER - order)
        starts, ends = np.searchsorted(self._cells, edges.astype(self._cells.dtype))
        for asked in np.flatnonzero((ends > starts).any(axis=1)).tolist():
            rows = np.fromiter(chain(*map(range, starts[asked].tolist(), ends[asked].tolist())), int)
            there = direction(self._ra_deg[rows], self._dec_deg[rows])
            apart_arcsec = 3600 * separation_deg(direction(ra_deg[asked], dec_deg[asked]), there)
            for near in np.argsort(apart_arcsec, kind="stable")[:_MAX_MATCHES]:
                if apart_arcsec[near] <= radius_arcsec:
                    star = {name: self._stars[name][rows[near]].as_py() for name in ("name", "type", "period_days")}
                    star |= {name: star[name][:_MAX_TEXT] for name in ("name", "type")}
                    yield asked, star | {"separation_arcsec": round(float(apart_arcsec[near]), 2)}


def _view(column: pa.Array) -> Any:
    """`to_numpy` would import pandas."""
    return np.from_dlpack(column)


def _indexed(path: Path) -> pa.RecordBatch:
    """Built unless it is there and up to date. Of several processes one builds, and the others wait for it."""
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32] + ".arrow"
    faults = []
    for folder in (_cache_folder, _temporary_folder):
        try:
            index = folder() / name
            if (stars := _opened(index, path)) is not None:
                return stars
            with index.with_name("lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if _opened(index, path) is None:
                    _build(index, path)
                if (stars := _opened(index, path)) is None:
                    raise RochelobeError(f"{path} changed while it was being read")
                return stars
        except OSError as error:
            faults.append(str(error))
    raise RochelobeError(f"no place for the index of {path}; set XDG_CACHE_HOME to one: {'; '.join(faults)}")


def _cache_folder() -> Path:
    (folder := user_cache_path("rochelobe") / "catalogues").mkdir(parents=True, exist_ok=True)
    return folder


def _temporary_folder() -> Path:
    (folder := Path(tempfile.gettempdir(), f"rochelobe-catalogues-{os.getuid()}")).mkdir(0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user")
    return folder


def _signature(path: Path) -> dict[bytes, bytes]:
    try:
        file = path.stat()
    except OSError as error:
        raise RochelobeError(f"the catalogue {path} cannot be read: {error.strerror}") from error
    # Another release may read the same file better.
    state = (FORMAT_VERSION, version("rochelobe"), file.st_size, file.st_mtime_ns, file.st_ctime_ns)
    return {b"source": os.fsencode(path.resolve()), b"state": repr(state).encode()}


def _opened(index: Path, path: Path) -> pa.RecordBatch | None:
    signature = _signature(path)
    with suppress(OSError, pa.ArrowInvalid):
        reader = pa.ipc.open_file(pa.memory_map(str(index)))
        if reader.schema.metadata == signature:
            return reader.get_batch(0)
    return None


def _build(index: Path, path: Path) -> None:
    from rochelobe.schemas.tables.catalogues import read_known_stars

    _remove_orphans(index.parent)
    signature, stars = _signature(path), read_known_stars(path)
    cells = hpgeom.angle_to_pixel(1 << _FINEST_ORDER, stars["ra_deg"].to_numpy(), stars["dec_deg"].to_numpy())
    order = np.argsort(cells, kind="stable")
    columns = {"cell": pa.array(cells.astype(np.uint32)[order])}
    del cells
    # One column at a time, and each freed at once, so that a worker's usual memory is enough for ten million rows.
    for name in ("name", "type", "ra_deg", "dec_deg", "period_days"):
        pa.default_memory_pool().release_unused()
        column = pa.chunked_array(pa.array(stars.pop(name), from_pandas=True)).combine_chunks()
        pa.default_memory_pool().release_unused()
        columns[name] = column.take(order)
        del column
    table = pa.record_batch(columns, metadata=signature)
    with (draft := index.with_name("draft")).open("wb") as file:
        with pa.ipc.new_file(file, table.schema) as writer:
            writer.write_batch(table)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(index)


def _remove_orphans(folder: Path) -> None:
    """The indexes of catalogues that are gone."""
    for index in folder.glob("*.arrow"):
        with suppress(OSError, pa.ArrowInvalid):
            if not Path(os.fsdecode(pa.ipc.open_file(pa.memory_map(str(index))).schema.metadata[b"source"])).exists():
                index.unlink()
