"""A spectrum's columns in any format: which is which, and from their units to Angstrom and flux per wavelength."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rochelobe.schemas.arrays import Bools, Floats, Floats32
from rochelobe.schemas.errors import UnreadableError

MIN_PIXELS = 10
MAX_UNIT_LENGTH = 80
OPTICAL_ANGSTROM = (3900, 8900)
FLOAT32_SAFE_RANGE = (1e-30, 1e30)
_FLUX_ADVICE = "use erg/s/cm2/Angstrom, Jy, AB mag or counts"
_TITLES = {  # of each role, the likelier first
    "wavelength": (r"(opt_)?(wav|lam|wl|lbda)|log_?lam|awav|freq",),
    "flux": (r"flux\b", r"(opt_)?(fl(?!ag)|f_?lam|f_?nu)", r"(ab|st)?[_ ]?mag|m_?ab|ab\b|counts|intens|spec(trum)?\b"),
    "ivar": (r"ivar\b",),
    "time": (r"[a-z]{0,2}jd|time$",),
}
NOT_A_FLUX = re.compile(
    r"(?i)err|var|unc(?!al|or)|sig(?!nal)|(?<!a)(bin(?!n?ed)|rms)|noise|std|snr|(weight|mask)(?!ed)|qual|sky(?!.?sub)|^e_"
)
_UNITS_IN_WORDS = {  # the one that is named first holds
    "wavelength": {"nm": r"(?<!/)\bnm\b(?![-^])", "um": r"(?<!/)\b([uµμ]m|microns?)\b(?![-^])"},
    "flux": {
        "ST": r"\bst ?mag|\bmag\w*\W*st\b|^st$",
        "AB": r"(?<!i)mag(?![ge])|\bm?ab\b",
        "Jy": r"jy|jansky|magg|fnu|\bnu\b|hz",
        "": r"\b(erg(?!.*hz)|f ?lam|counts|arbitrary|normali)",
    },
}
_UNCONVERTED_FLUX = re.compile(r"^log|\b(log|ln)\W*(10|f)|vega|\b(nu|lam(bda)?)\W*f ?(nu|lam)")
_NOT_A_UNIT = re.compile(
    r"\b(in|units?( of)?|vac(uum)?|air|obs(erved)?|rest|frame|flux|rel(ative)?|arb(itrary)?|a\.u\.|"
    r"(un)?calibrated|normali[sz]ed|scaled|none|dimensionless|data value)(?!\w)\.?|[,$\\]|^-+$|(?<=\be)-(?!\d)"
)
_SPELLINGS = {  # of words in lower case, since files keep to no case and a flux's scale does not matter
    r"a|aa|å|ang|angstr(o|oe|ö)ms?": "Angstrom",
    r"[µμ]m|microns?|micromet(er|re)s?": "um",
    r"nanomet(er|re)s?": "nm",
    r"[mnuµμ]?jy|(milli|micro|nano)?(janskys?|magg(y|ies))|f_?nu|nu": "Jy",
    r"flam|f_?lambda": "erg/s/cm2/Angstrom",
    r"(ct|count|adu|dn|electron)s?|e|pix(el)?": "ct",
    r"ph(oton)?s?": "ph",
    r"ergs?": "erg",
    r"sec": "s",
    r"w|watts?": "W",
    r"hz": "Hz",
    r"ghz": "GHz",
    r"thz": "THz",
    r"ev": "eV",
}
_MAGNITUDES = re.compile(r"\W*(?:(ab|st)[\W_]*(?:mag\w*)?|m(?:ag(?:nitudes?)?)?[\W_]*(ab|st)|mag(?:nitudes?)?)\W*")
_POWERS_OF_WAVELENGTH = {  # that turn each kind of flux into flux per wavelength
    0: ("", "ct", "ct/s", "ct/AA", "ct/(s AA)", "erg/s", "erg/(s AA)", "erg/(s cm2 AA)"),
    -1: ("erg/(s cm2)", "ph/(s cm2 AA)"),
    -2: ("Jy", "erg/(s Hz)", "Jy/sr"),
}


def roles(titles: Sequence[str]) -> dict[str, int]:
    """Where the wavelength, flux, inverse variance and time stand, as far as the titles tell."""
    found: dict[str, int] = {}
    for role, patterns in _TITLES.items():
        for pattern in patterns:
            for position, title in enumerate(titles):
                if re.match(pattern, title.strip().lower()) and (role == "ivar" or not NOT_A_FLUX.search(title)):
                    found.setdefault(role, position)
    return found


def unit_of(role: str, title: str, stated: str, remarks: str = "") -> str:
    """The stated unit, or that in a title such as `wave_nm` or `flux_density_mJy`, or else in remarks above it."""
    title, remarks = (text.strip().lower().replace("_", " ") for text in (title[:MAX_UNIT_LENGTH], remarks))
    if role == "flux" and (found := _UNCONVERTED_FLUX.search(title if _spelt(stated) else f"{title} {remarks}")):
        raise UnreadableError(f"its flux is described as {found[0]!a}, which is not converted: {_FLUX_ADVICE}")
    if role == "wavelength" and title.startswith("log"):
        return "log"
    if _spelt(stated):
        return stated
    for unit in (re.split(r"[ /]", title, maxsplit=1)[-1], title.rpartition(" ")[2]):
        with suppress(UnreadableError):
            (_wavelength_unit if role == "wavelength" else _flux_law)(unit)
            if _spelt(unit) and not re.search(r"\bst\b|fnu", title):
                return unit
    words = f"{title}\n{remarks}"
    named = ((re.search(pattern, words, re.MULTILINE), unit) for unit, pattern in _UNITS_IN_WORDS[role].items())
    return min(((at.start(), unit) for at, unit in named if at), key=lambda found: found[0], default=(0, ""))[1]


@np.errstate(all="ignore")
def in_angstrom(wavelength: Floats, unit: str) -> Floats:
    if unit.lower().startswith("log"):
        return 10**wavelength
    if (parsed := _wavelength_unit(unit)) is not None:
        from astropy.units import spectral

        wavelength = parsed.to("Angstrom", wavelength, spectral())
    return wavelength


@np.errstate(all="ignore")
def calibrated(
    wavelength: Floats, wavelength_unit: str, flux: Floats, flux_unit: str, ivar: Floats | None = None
) -> tuple[Floats, Floats32]:
    """Angstrom, and flux per wavelength on a scale that fits 32 bits. A blank unit is taken to be those."""
    wavelength = in_angstrom(wavelength, wavelength_unit)
    is_magnitude, power = _flux_law(flux_unit)
    if is_magnitude:
        flux = np.where((flux != 0) & (np.abs(flux) < 90), 10 ** (-0.4 * flux), np.nan)  # 0 and 99 mark gaps
    flux = flux * wavelength**power
    peak = np.abs(flux[np.isfinite(flux)]).max(initial=0)
    if peak and not FLOAT32_SAFE_RANGE[0] < peak < FLOAT32_SAFE_RANGE[1]:
        flux = flux / peak
    return wavelength, masked(flux, np.True_ if ivar is None or np.isnan(ivar).all() else ivar > 0)


def masked(flux: NDArray[Any], good: Bools | np.bool) -> Floats32:
    pixels = flux.astype(np.float32)
    pixels[~(good & np.isfinite(pixels))] = np.nan
    return pixels


def is_wavelength_grid(values: Floats) -> bool:
    """Whether numbers with no title are a spectrograph's pixels in Angstrom. Dates come in nights and seasons."""
    values = np.unique(values[np.isfinite(values)])
    if values.size < MIN_PIXELS or not 0 < values[0] < OPTICAL_ANGSTROM[1] or values[-1] < OPTICAL_ANGSTROM[0]:
        return False
    steps = np.diff(values)
    ratios = steps[2:] / steps[:-2]  # two apart, so that a pair of interleaved arms is even too
    is_even = np.abs(np.log(ratios)) < np.log(1.5)
    return bool(is_even.mean() > 0.8 and steps[2:][is_even].sum() > 0.6 * steps[2:].sum())


@lru_cache(maxsize=256)
def _wavelength_unit(text: str) -> Any:
    """None if it is blank."""
    if not (spelt := _spelt(text)):
        return None
    if not any(_is_like(spelt, kind) for kind in ("m", "1/m", "Hz", "eV")):
        raise UnreadableError(f"the wavelength's unit {text[:MAX_UNIT_LENGTH]!a} is unknown: use Angstrom, nm or um")
    return _parsed(spelt)


@lru_cache(maxsize=256)
def _flux_law(text: str) -> tuple[bool, int]:
    """Whether it is a magnitude, and the power of the wavelength. A spectrum's magnitudes are AB unless named ST."""
    if magnitude := _MAGNITUDES.fullmatch(text[:MAX_UNIT_LENGTH].lower()):
        return True, 0 if "st" in magnitude.groups() else -2
    spelt = _spelt(text)
    for power, kinds in _POWERS_OF_WAVELENGTH.items():
        if not spelt or any(_is_like(spelt, kind) for kind in kinds):
            return False, power
    raise UnreadableError(f"the flux's unit {text[:MAX_UNIT_LENGTH]!a} is unknown: {_FLUX_ADVICE}")


def _spelt(text: str) -> str:
    def respelt(word: re.Match[str]) -> str:
        return next((ours for theirs, ours in _SPELLINGS.items() if re.fullmatch(theirs, word[0])), word[0])

    bare = _NOT_A_UNIT.sub(" ", text[:MAX_UNIT_LENGTH].lower()).strip(" *x").translate(str.maketrans("{}", "()"))
    unscaled = re.sub(r"^(10 ?(\^|\*\*)? ?\(?[+-]\d+\)?|[\d.]+e[+-]?\d+)[ .*]*", "", bare) if "erg" in bare else bare
    return re.sub(r"(?<![\d.])[a-zåöµμ_]+|(?<=\.)[a-zå]+", respelt, unscaled)


def _is_like(spelt: str, kind: str) -> bool:
    unit = _parsed(spelt)
    return unit is not None and bool(unit.is_equivalent(kind))


def _parsed(spelt: str) -> Any:
    from astropy.units import Unit  # slow to import, and survey files never need it

    with warnings.catch_warnings(action="ignore"), suppress(ValueError, ArithmeticError, TypeError):
        return Unit(spelt)
    return None
