"""Spectra as WISeREP and TNS keep them: columns of wavelength and flux, perhaps under a `# KEY: value` header."""

import csv
import hashlib
import math
import re
from pathlib import PurePath

import numpy as np

from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.light_curve import MJD_ZERO_JD
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.spectrum_fits import mjd_of, sky_position
from rochelobe.schemas.text import decode_text

MAX_TEXT_BYTES = 64 * 2**20  # a million rows; an echelle spectrum has a third of that
MAX_LINE_LENGTH = 10_000
MIN_ROWS = 10
MAX_STEM_LENGTH = 150
DEGREES_PER_HOUR = 15
FLOAT32_SAFE_RANGE = (1e-30, 1e30)
NOT_A_SPECTRUM = "neither FITS nor a text spectrum"
POSITION_KEYWORDS = (("OBJRA", "OBJDEC"), ("RA", "DEC"))  # SEDM's RA and DEC are the telescope's, 2 arcminutes off
MISSING_VALUES = {"", "na", "n/a", "null", "none", "--", "indef"}
KEYWORD = re.compile(r"[#\s]*([\w-]+)\s*[:=]\s*(.*)")
SEXAGESIMAL = re.compile(r"([+-]?)(\d{1,3})[: hd](\d\d?)[: m](\d\d?(?:\.\d*)?)s?")
WAVELENGTH_TITLE = re.compile(r"wav|lam|wl|lbda", re.IGNORECASE)
FLUX_TITLE = re.compile(r"fl(?!ag)(?!.*(err|var|unc|sig))|f_?lam", re.IGNORECASE)
THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}\.)")
DECIMAL_COMMA_AND_FORTRAN_EXPONENT = str.maketrans(",Dd", ".ee")
UNIT = re.compile(r"\([^()]*\)|\[[^][]*\]")


def read_text_spectrum(name: str, data: bytes) -> Spectrum:
    if len(data) > MAX_TEXT_BYTES:
        raise UnreadableError(f"not FITS, and larger than the {MAX_TEXT_BYTES >> 20} MiB limit for a text spectrum")
    if not (text := decode_text(data)):
        raise UnreadableError(f"{NOT_A_SPECTRUM}: it is binary")
    lines = [line.strip() for line in text.removeprefix("\N{BYTE ORDER MARK}").splitlines()]
    if max(map(len, lines), default=0) > MAX_LINE_LENGTH:
        raise UnreadableError(f"{NOT_A_SPECTRUM}: it has a line of over {MAX_LINE_LENGTH} characters")
    first = next((number for number, line in enumerate(lines) if _is_row(line)), None)
    if first is None:
        raise UnreadableError(f"{NOT_A_SPECTRUM}: no line holds a wavelength and a flux")
    wavelength, flux = _read_columns(lines, first)
    keywords = {found[1].upper(): found[2] for found in map(KEYWORD.match, lines[:first]) if found}
    keywords = {key: value.partition("/")[0].strip("'\" ") for key, value in keywords.items()}
    digest = hashlib.sha256(wavelength.tobytes() + flux.tobytes()).hexdigest()[:8]
    stem = re.sub(r"[^\w.+-]", "_", PurePath(name.removesuffix(".gz")).stem)[:MAX_STEM_LENGTH]
    peak = np.abs(flux[np.isfinite(flux)]).max(initial=0)
    if peak and not FLOAT32_SAFE_RANGE[0] < peak < FLOAT32_SAFE_RANGE[1]:
        flux = flux / peak
    return Spectrum(
        f"text:{stem}:{digest}",
        wavelength,
        np.where(np.isfinite(flux), flux, np.nan).astype(np.float32),
        None,
        *_position(keywords),
        mjd=_date(keywords),
    )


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


def _column_numbers(header: list[str], n_columns: int) -> tuple[int, int]:
    """The columns whose titles say wavelength and flux, or else the first two."""
    titles = _cells(UNIT.sub("", next((line for line in reversed(header) if line), "")).lstrip("# "))
    wavelength, flux = (
        [number for number, title in enumerate(titles) if pattern.match(title)]
        for pattern in (WAVELENGTH_TITLE, FLUX_TITLE)
    )
    return (wavelength[0], flux[0]) if wavelength and flux and len(titles) == n_columns else (0, 1)


def _read_columns(lines: list[str], first: int) -> tuple[Floats, Floats]:
    n_columns = len(_cells(lines[first]))
    columns = _column_numbers(lines[:first], n_columns)
    rows = []
    for number, line in enumerate(lines[first:], first + 1):
        cells = _cells(line)
        if not any(cells):
            continue
        row = [_number(cells[column]) if column < len(cells) else None for column in columns]
        if None in row or (number == len(lines) and len(cells) < n_columns):
            raise UnreadableError(
                f"truncated, garbled or not a spectrum: line {number} is not a wavelength and a flux: {line[:60]!r}"
            )
        rows.append(row)
    if len(rows) < MIN_ROWS:
        raise UnreadableError(f"{NOT_A_SPECTRUM}: it has only {len(rows)} rows of numbers")
    wavelength, flux = np.array(rows, float).T
    if not np.nan_to_num(wavelength, nan=1).min() > 0 or np.array_equal(wavelength, np.arange(len(rows)) + 1):
        raise UnreadableError(f"{NOT_A_SPECTRUM}: column {columns[0] + 1} does not hold wavelengths")
    return wavelength.copy(), flux


def _angle_deg(text: str, degrees_per_sexagesimal_unit: int) -> float | None:
    if not (found := SEXAGESIMAL.fullmatch(text)):
        return _number(text)
    units = int(found[2]) + int(found[3]) / 60 + float(found[4]) / 3600
    return units * degrees_per_sexagesimal_unit * (-1 if found[1] == "-" else 1)


def _position(keywords: dict[str, str]) -> tuple[float | None, float | None]:
    for ra, dec in POSITION_KEYWORDS:
        position = sky_position(
            _angle_deg(keywords.get(ra, ""), DEGREES_PER_HOUR), _angle_deg(keywords.get(dec, ""), 1)
        )
        if None not in position:
            return position
    return None, None


def _date(keywords: dict[str, str]) -> float | None:
    for keyword, zero in (("MJD_OBS", 0), ("MJD-OBS", 0), ("MJD", 0), ("JD", MJD_ZERO_JD)):
        value = _number(keywords.get(keyword, ""))
        if value and zero < value < math.inf:
            return value - zero
    day_and_time = f"{keywords.get('OBSDATE', '')} {keywords.get('OBSTIME', '')}".strip()
    return mjd_of(keywords.get("DATE-OBS") or keywords.get("OBSUTC") or day_and_time)
