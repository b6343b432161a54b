"""Spectra as WISeREP and TNS keep them: columns of wavelength and flux, perhaps under a `# KEY: value` header."""

import csv
import math
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.spectra.errors import NoSpectrumError
from rochelobe.schemas.spectra.keywords import described, digest
from rochelobe.schemas.spectra.pixels import calibrated, is_wavelength_grid
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.text import decode_text

MAX_TEXT_BYTES = 64 * 2**20  # a million rows; an echelle spectrum has a third of that
MAX_LINE_LENGTH = 10_000
MIN_ROWS = 10
NOT_A_SPECTRUM = "neither FITS nor a text spectrum"
MISSING_VALUES = {"", "na", "n/a", "null", "none", "--", "indef"}
KEYWORD = re.compile(r"[#\s]*([\w-]+)\s*[:=]\s*(.*)")
WAVELENGTH_TITLE = re.compile(r"wav|lam|wl|lbda", re.IGNORECASE)
FLUX_TITLE = re.compile(r"fl(?!ag)(?!.*(err|var|unc|sig))|f_?lam", re.IGNORECASE)
IVAR_TITLE = re.compile(r"ivar$", re.IGNORECASE)
THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}\.)")
DECIMAL_COMMA_AND_FORTRAN_EXPONENT = str.maketrans(",Dd", ".ee")
UNIT = re.compile(r"\([^()]*\)|\[[^][]*\]")
SPACED_UNIT = re.compile(rf" ?(?:{UNIT.pattern})")


class _Column(NamedTuple):
    number: int
    unit: str = ""


def read_text_spectrum(name: str, data: bytes) -> Spectrum:
    if len(data) > MAX_TEXT_BYTES:
        raise UnreadableError(f"not FITS, and larger than the {MAX_TEXT_BYTES >> 20} MiB limit for a text spectrum")
    if not (text := decode_text(data)):
        raise NoSpectrumError(f"{NOT_A_SPECTRUM}: it is binary")
    lines = [line.strip() for line in text.removeprefix("\N{BYTE ORDER MARK}").splitlines()]
    if max(map(len, lines), default=0) > MAX_LINE_LENGTH:
        raise NoSpectrumError(f"{NOT_A_SPECTRUM}: it has a line of over {MAX_LINE_LENGTH} characters")
    first = next((number for number, line in enumerate(lines) if _is_row(line)), None)
    if first is None:
        raise NoSpectrumError(f"{NOT_A_SPECTRUM}: no line holds a wavelength and a flux")
    columns = _find_columns(lines[:first], len(_cells(lines[first])))
    wavelength, flux, *ivar = _read_columns(lines, first, [column.number for column in columns])
    keywords = {found[1].upper(): found[2] for found in map(KEYWORD.match, lines[:first]) if found}
    keywords = {key: value.partition("/")[0].strip("'\" ") for key, value in keywords.items()}
    if not columns[0].unit and not is_wavelength_grid(wavelength):
        raise NoSpectrumError(f"{NOT_A_SPECTRUM}: column {columns[0].number + 1} does not hold wavelengths in Angstrom")
    pixels = calibrated(wavelength, columns[0].unit, flux, columns[1].unit, *ivar)
    return described("text", name, digest(wavelength, flux), pixels, keywords.get)


def flux_per_wavelength(wavelength: Floats, flux: Floats, unit: str, ivar: Floats | None = None) -> NDArray[np.float32]:
    return calibrated(wavelength, "", flux, unit, ivar)[1]


def _cells(line: str) -> list[str]:
    """Commas divide the columns only where nothing else does."""
    line = line.partition("#")[0].strip()
    words = line.split()
    by_commas = "," in line and (len(words) == 1 or any(word.strip(",") != word for word in words))
    separator = ";" if ";" in line else "|" if "|" in line else "," if by_commas else None
    cells = next(csv.reader([line.strip("|")], delimiter=separator, skipinitialspace=True)) if separator else words
    return [cell.strip('" \t') for cell in cells]


def _number(cell: str) -> float | None:
    try:
        return float(THOUSANDS_COMMA.sub("", cell).translate(DECIMAL_COMMA_AND_FORTRAN_EXPONENT))
    except ValueError:
        return math.nan if cell.lower() in MISSING_VALUES else None


def _is_row(line: str) -> bool:
    numbers = [_number(cell) for cell in _cells(line)[:2]]
    return len(numbers) == 2 and None not in numbers and math.isfinite(numbers[0] or 0)


def _find_columns(header: list[str], n_columns: int) -> list[_Column]:
    """Wavelength, flux and perhaps ivar by their titles, or else the first two columns."""
    line = next((line for line in reversed(header) if line), "").lstrip("# ")
    titles = _cells(SPACED_UNIT.sub(lambda unit: re.sub(r"[\s,;|#]", "", unit[0]), line))  # each with its unit
    wavelength, flux, ivar = (
        [
            _Column(number, "".join(UNIT.findall(title)).strip("([])"))
            for number, title in enumerate(titles)
            if len(titles) == n_columns and pattern.match(UNIT.sub("", title))
        ][:1]
        for pattern in (WAVELENGTH_TITLE, FLUX_TITLE, IVAR_TITLE)
    )
    if wavelength and flux:
        return [*wavelength, *flux, *ivar]
    return [next((column for column in wavelength if column.number == 0), _Column(0)), _Column(1)]


def _read_columns(lines: list[str], first: int, columns: list[int]) -> list[Floats]:
    n_columns = len(_cells(lines[first]))
    rows = []
    for number, line in enumerate(lines[first:], first + 1):
        cells = _cells(line)
        if not any(cells):
            continue
        row = [_number(cells[column]) if column < len(cells) else None for column in columns]
        if None in row or (number == len(lines) and len(cells) < n_columns):
            raise NoSpectrumError(
                f"truncated, garbled or not a spectrum: line {number} is not a wavelength and a flux: {line[:60]!r}"
            )
        rows.append(row)
    if len(rows) < MIN_ROWS:
        raise NoSpectrumError(f"{NOT_A_SPECTRUM}: it has only {len(rows)} rows of numbers")
    wavelength, *others = np.array(rows, float).T
    if not np.nan_to_num(wavelength, nan=1).min() > 0 or np.array_equal(wavelength, np.arange(len(rows)) + 1):
        raise NoSpectrumError(f"{NOT_A_SPECTRUM}: column {columns[0] + 1} does not hold wavelengths")
    return [wavelength, *others]
