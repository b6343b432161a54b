"""Spectra as WISeREP and TNS keep them: columns of wavelength and flux, perhaps under a `# KEY: value` header."""

import re
from collections.abc import Collection

import numpy as np

from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.spectra.errors import NoSpectrumError
from rochelobe.schemas.spectra.keywords import described, digest
from rochelobe.schemas.spectra.pixels import MIN_PIXELS, calibrated, is_wavelength_grid, roles, unit_in_title
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.tables.columns import Columns
from rochelobe.schemas.tables.frames import frame_in, numbers
from rochelobe.schemas.tables.headings import TITLE, NoHeaderError, Vocabulary, note

MAX_TEXT_BYTES = 64 * 2**20  # a million rows; an echelle spectrum has a third of that
NOT_A_SPECTRUM = "neither FITS nor a text spectrum"
KEYWORD = re.compile(r"^[# \t]*(\w[\w -]{0,30}?) *[:=] *(.*)", re.MULTILINE)
UNIT_KEYWORDS = {"wavelength": r"CUNIT1|(WAV|LAM)[\w ]*UNITS?", "flux": r"BUNIT|FLUX.?UNITS?"}
TITLES_OF_TIMES = re.compile(r"\W*(\w{0,2}jd|time|date|phase)[^:=\n]*$", re.IGNORECASE)


def read_text_spectrum(name: str, data: bytes) -> Spectrum:
    if len(data) > MAX_TEXT_BYTES:
        raise UnreadableError(f"not FITS, and larger than the {MAX_TEXT_BYTES >> 20} MiB limit for a text spectrum")
    data = re.sub(rb"(?m)^\| *", b"", data)  # the left border of a table drawn in bars
    try:
        table = Columns(frame_in(data, Vocabulary({}, lambda _: False, ("wavelength", "flux"), _named)))
    except NoHeaderError:
        raise NoSpectrumError(f"{NOT_A_SPECTRUM}: no line holds a wavelength and a flux") from None
    title = table.frame.attrs.get(TITLE, "").strip()
    keywords = {key.upper(): value.partition(" /")[0].strip("'\" \r") for key, value in KEYWORD.findall(title)}
    wavelength, flux, ivar = (_values(table, role) for role in ("wavelength", "flux", "ivar"))
    units = {role: _unit(table, role, keywords) for role in UNIT_KEYWORDS}
    last_line = title.rpartition("\n")[2]
    if np.unique(wavelength).size < MIN_PIXELS:
        raise NoSpectrumError(
            f"{NOT_A_SPECTRUM}: it has only {np.unique(wavelength).size} rows of different wavelengths"
        )
    if not units["wavelength"] and (TITLES_OF_TIMES.match(last_line) or not is_wavelength_grid(wavelength)):
        raise NoSpectrumError(
            f"{NOT_A_SPECTRUM}: column 1 does not hold wavelengths in Angstrom, or their unit is not stated"
        )
    pixels = calibrated(wavelength, units["wavelength"], flux, units["flux"], ivar)
    return described("text", name, digest(wavelength, flux), pixels, keywords.get)


def _named(spellings: Collection[str]) -> dict[str, str]:
    """Beside a wavelength, a second column of any title is the flux."""
    titles = list(spellings)
    found = roles(titles)
    if found == {"wavelength": 0} and len(titles) in (2, 3):
        found["flux"] = 1
    return {titles[at]: role for role, at in found.items()} if found.keys() >= {"wavelength", "flux"} else {}


def _values(table: Columns, role: str) -> Floats:
    if role not in table:
        return np.full(len(table.frame), np.nan)
    values, is_wrong = numbers(table.frame[role])
    table.mark(role, is_wrong, "is not a number, so the file may be truncated or garbled")
    table.check(np.arange(values.size))
    return values


def _unit(table: Columns, role: str, keywords: dict[str, str]) -> str:
    stated = (value for key, value in keywords.items() if re.fullmatch(UNIT_KEYWORDS[role], key))
    return note(table.heading(role)) or unit_in_title(table.heading(role), role) or next(stated, "")
