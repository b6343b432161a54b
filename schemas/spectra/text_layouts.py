"""Spectra as WISeREP and TNS keep them: columns of wavelength and flux, perhaps under a `# KEY: value` header."""

import re
from collections.abc import Collection

import numpy as np

from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.spectra.errors import NoSpectrumError
from rochelobe.schemas.spectra.keywords import described, digest
from rochelobe.schemas.spectra.pixels import MIN_PIXELS, NOT_A_FLUX, calibrated, is_wavelength_grid, roles, unit_of
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.tables.columns import Columns
from rochelobe.schemas.tables.frames import frame_in, numbers
from rochelobe.schemas.tables.headings import TITLE, NoHeaderError, Vocabulary, note, spelling

MAX_TEXT_BYTES = 64 * 2**20  # a million rows; an echelle spectrum has a third of that
NOT_A_SPECTRUM = "neither FITS nor a text spectrum"
KEYWORD = re.compile(r"^[# \t]*(\w[\w -]{0,30}?) *[:=] *(.*)", re.MULTILINE)
UNIT_KEYWORDS = {"wavelength": r"CUNIT1|(WAV|LAM)[\w ]*UNITS?", "flux": r"BUNIT|FLUX.?UNITS?"}
REMARKS_ON_COLUMNS = re.compile(
    r"(?im)^[^\w\n]*(?:units?\b|col(?:umn)?s?(?![a-z])|(?:wav|lam|flux)[\w ]{0,20}?(?: in |[(\[])"
    r"|(?:wav|lam|angstr|[nu]m\b)[^:=\n]*\Z).{0,200}"
)
REMARKS_ON_REDUCTION = re.compile(
    r"(?i)(?:scaled|\bus(?:ing|ed)|calibrated (?!flux|in \S*(?:jy|erg))|corrected|match|see ).*"
)
TITLES_OF_TIMES = re.compile(
    r"(?im)^[^\w\n]*(?:(?:\w{0,2}jd|time|date|phase)[^:=\n]*\Z"
    r"|(?:\w{0,2}jd|time|date|phase|t\b)(?:[^ \t\n:=]{0,20}[ \t]+){0,2}[^ \t\n:=]{0,20}(?:mag|flux))"
)
WORDS_FOR_FLUX = re.compile(r"(?i)flux|\bf_?lam|\berg|count|intens|normali|arbitr")
MAG_RANGE = (5, 25)
MAX_MAG_SPAN = 0.4  # of their median
MIN_SPAN = 1.1  # of wavelengths with no title. Less is too little to judge, and may be the dates of one even run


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
    remarks = REMARKS_ON_REDUCTION.sub("", "\n".join(REMARKS_ON_COLUMNS.findall(title)))
    units = {role: _unit(table.heading(role), role, keywords, remarks) for role in UNIT_KEYWORDS}
    if (count := np.unique(wavelength).size) < MIN_PIXELS:
        raise NoSpectrumError(f"{NOT_A_SPECTRUM}: it has only {count} rows of different wavelengths")
    if "time" in table and table.frame["time"].nunique() >= MIN_PIXELS:
        raise NoSpectrumError(f"{NOT_A_SPECTRUM}: its rows have different times")
    is_named = TITLE not in table.frame.attrs or "wavelength" in roles(re.findall(r"\w+", title[-1000:]))
    is_optical = is_wavelength_grid(wavelength) and (
        is_named or np.nanmax(wavelength) > MIN_SPAN * np.nanmin(wavelength)
    )
    if not units["wavelength"] and (TITLES_OF_TIMES.search(title) or not is_optical):
        raise NoSpectrumError(
            f"{NOT_A_SPECTRUM}: column 1 does not hold wavelengths in Angstrom, evenly stepped, "
            "and titled or spanning 10%; nor is a unit stated"
        )
    own_roles = roles([spelling(heading := table.heading("flux"))])
    if "flux" not in own_roles and (own_roles or NOT_A_FLUX.search(heading)):
        raise UnreadableError(f"no column is titled flux, and the second, {heading[:40]!a}, is something else")
    is_titled = WORDS_FOR_FLUX.search(title if TITLE in table.frame.attrs else heading)
    if not units["flux"] and not is_titled and _may_be_magnitudes(flux):
        raise UnreadableError(
            "column 2 may hold magnitudes: put `wavelength ABmag` or `wavelength flux` above the rows"
        )
    pixels = calibrated(wavelength, units["wavelength"], flux, units["flux"], ivar)
    return described("text", name, digest(wavelength, flux), pixels, keywords.get)


def _may_be_magnitudes(values: Floats) -> bool:
    """A flux is seldom both on their scale and as flat."""
    if not (given := values[(values != 0) & (np.abs(values) < 90)]).size > len(values) / 2:  # 0 and 99 mark gaps
        return False
    low, middle, high = np.quantile(given, [0.02, 0.5, 0.98])
    return bool(MAG_RANGE[0] < middle < MAG_RANGE[1] and high - low < MAX_MAG_SPAN * middle)


def _named(spellings: Collection[str]) -> dict[str, str]:
    """Beside a wavelength, a second column is the flux if no title says otherwise."""
    titles = list(spellings)
    found = roles(titles)
    if found.get("wavelength") == 0 and len(titles) > 1:
        found.setdefault("flux", 1)
    return {titles[at]: role for role, at in found.items()} if found.keys() >= {"wavelength", "flux"} else {}


def _values(table: Columns, role: str) -> Floats:
    if role not in table:
        return np.full(len(table.frame), np.nan)
    values, is_wrong = numbers(table.frame[role])
    table.mark(role, is_wrong, "is not a number, so the file may be truncated or garbled")
    table.check(np.arange(values.size))
    return values


def _unit(heading: str, role: str, keywords: dict[str, str], remarks: str) -> str:
    stated = (value for key, value in keywords.items() if re.fullmatch(UNIT_KEYWORDS[role], key))
    return unit_of(role, heading, note(heading)) or unit_of(role, "", next(stated, ""), remarks)
