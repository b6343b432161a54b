"""From the unit in a heading to ours. Astropy converts, and is imported only for a unit that is not ours."""

import re
import warnings
from contextlib import suppress
from functools import lru_cache

from rochelobe.schemas.errors import UnreadableError

_OURS = {
    "period_days": "d",
    **dict.fromkeys(("ra", "dec"), "deg"),
    **dict.fromkeys(("mag", "mag_err"), "mag"),
    **dict.fromkeys(("total_flux", "total_flux_err", "scienceFlux", "scienceFluxErr", "psfFlux", "psfFluxErr"), "nJy"),
}
# Words that describe a column and change no value: its frame, its form, or a magnitude's band and system.
_REMARKS = {
    "deg": r"j?2000(\.0)?|icrs|fk5|decimal|sexagesimal|[hdms]+([: ][hdms.]+)+|hms|dms",
    "mag": r"(?!jy|ct|dn)[a-z][a-z\d]?'?|(ab|vega)(mag)?|band|tess|kepler|gaia|ztf|sdss|sloan|johnson|cousins|clear"
    r"|unfiltered|calibrated|instrumental|differential|apparent|psf|1 ?sigma",
}
_SYNONYMS = {"hr": "h", "sec": "s", "millimag": "mmag", "magnitude": "mag", "microjy": "ujy", "µjy": "ujy", "°": "deg"}
_MAX_LENGTH = 60


@lru_cache(maxsize=256)
def factor(name: str, unit: str) -> float:
    """What turns a column's values into our unit. Raises UnreadableError if its own is unknown, or of another kind."""
    if not (ours := _OURS.get(name)):
        return 1
    remarks = rf"(?i)(?<!\w)(?:in|{_REMARKS.get(ours, 'in')})(?!\w)"
    spelt = re.sub(remarks, "", unit[:_MAX_LENGTH]).strip(" .,;()[]-_'\"")
    if spelt in ("", ours):
        return 1
    from astropy import units

    word = spelt.lower().removesuffix("s") or "s"
    for form in (spelt, _SYNONYMS.get(word, word).replace("jy", "Jy")):
        with warnings.catch_warnings(action="ignore"), suppress(ValueError, TypeError, ArithmeticError):
            theirs = units.Unit(form)
            return float((units.hourangle if name == "ra" and theirs == units.hour else theirs).to(ours))
    raise UnreadableError(f"{name} cannot be in {ascii(unit[:_MAX_LENGTH])[1:-1]}: give it in {ours} or a like unit")
