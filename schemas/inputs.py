"""What a caller in Python may hand to a classifier, as light curves or spectra."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.tables.joining import is_archives, joined_curves
from rochelobe.schemas.verdicts import Unusable

_Observed = TypeVar("_Observed", LightCurve, Spectrum)

_WORDS = {LightCurve: "star", Spectrum: "spectrum"}


def objects_in(given: Any, kind: type[_Observed]) -> list[_Observed | Unusable]:
    """In order. A table with no ids is one object, named "star" or "spectrum", and numbered if there are several."""
    word = _WORDS[kind]
    if _is_one_source(given):
        named = [(word, given)]
    elif (sources := list(given)) and all(map(_is_row, sources)):
        named = [(word, sources)]
    else:
        named = [(f"{word} {number}", source) for number, source in enumerate(sources, 1)]
    objects: list[Any] = []
    from_archive: list[tuple[str, LightCurve]] = []
    for name, source in named:
        for found in _read(name, source, kind is Spectrum):
            if not (
                isinstance(found, kind) or (isinstance(found, Unusable) and found.is_spectrum == (kind is Spectrum))
            ):
                raise RochelobeError(
                    f"{name} holds a {type(found).__name__}, not a {kind.__name__}: light curves go to "
                    "classify_light_curves, spectra to classify_spectra and files of alerts to `rochelobe classify`"
                )
            objects.append(found)
            if isinstance(source, str | PathLike) and isinstance(found, LightCurve) and is_archives(found):
                from_archive.append((str(source), found))
    if len(named) > 1 and len(from_archive) == len(objects):
        objects = list(joined_curves(from_archive))
    return objects


def _is_one_source(given: object) -> bool:
    is_array = isinstance(given, np.ndarray) and given.dtype != object
    is_many = isinstance(given, Iterable) or hasattr(given, "stitch")  # lightkurve's collections only take an index
    return is_array or isinstance(given, str | PathLike | Mapping) or hasattr(given, "columns") or not is_many


def _is_row(source: object) -> bool:
    return isinstance(source, Mapping) and not any(
        isinstance(value, list | tuple) or getattr(value, "ndim", 0) for value in source.values()
    )


def _read(name: str, source: Any, is_spectra: bool) -> Iterator[object]:
    # The readers are imported only when needed, since pandas takes longer to load than many spectra to classify.
    if isinstance(source, LightCurve | Spectrum | Unusable):
        yield source
    elif isinstance(source, str | PathLike):
        from rochelobe.schemas.archives import Member
        from rochelobe.schemas.files import read_file

        try:
            yield from read_file(Member(str(source), Path(source)))
        except RochelobeError as error:
            raise type(error)(f"{source}: {error}") from error
    else:
        from rochelobe.schemas.tables.reading import read_python_table

        yield from read_python_table(name, source, is_spectra)
