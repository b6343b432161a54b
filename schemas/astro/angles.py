"""Angles and positions as people type them. Astropy reads each angle, and is imported only for a sexagesimal one."""

import math
import re
import warnings
from contextlib import suppress

from rochelobe.schemas.astro.positions import is_on_sky
from rochelobe.schemas.errors import RochelobeError

_MAX_LENGTH = 100
_PLAIN = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{PRIME}\N{DOUBLE PRIME}\u2019\u201d\u00ba", "--'\"'\"°")
_DECORATION = re.compile(r"\b(?:ra|decl?|deg|j2000(?:\.0)?|icrs)(?![a-z\d])|[=()\[\];]|(?<!\d):")
_DESIGNATION = re.compile(  # 2MASS leaves out the decimal points, and CRTS puts a date in place of the J
    r".*?(?:j|2mass|[a-z]\d{6}:) ?(\d\d)(\d\d)(\d\d)\.?(\d*) ?([+-]\d\d)(\d\d)(\d\d)\.?(\d*)"
)
_ANGLE = re.compile(r"(?![^m]*s)[+-]?\d[\d.]*+ ?[hd°:\d][^+-]*")  # astropy would take the S of 8.02S for seconds
_STARTS_LIKE_ONE = re.compile(r"[+-]?\d{1,3}(?:[.:,°+-]|[hd] ?\d| [\d+-])")


def angle_deg(text: str, is_ra: bool = False) -> float:
    """NaN if it is no angle. A plain number is degrees, and a sexagesimal RA is hours unless marked as degrees."""
    text = " ".join(text.translate(_PLAIN).lower().replace(",", ".").split()).replace("- ", "-").replace("+ ", "+")
    with suppress(ValueError):
        return float(text)
    if len(text) > _MAX_LENGTH or not _ANGLE.fullmatch(text):
        return math.nan
    from astropy.coordinates import Angle, IllegalSecondWarning

    with warnings.catch_warnings(action="error"), suppress(ValueError, OverflowError, Warning):
        warnings.simplefilter("ignore", IllegalSecondWarning)  # catalogues round 59.96 up to 60.0
        return float(Angle(text, unit="hourangle" if is_ra and not re.search("[d°]", text) else "deg").deg)
    return math.nan


def parse_position(text: str) -> tuple[float, float] | None:
    """RA and Dec in degrees, also from a name such as ZTF J124751.2-080123. None for any other name.

    Raises RochelobeError if the text starts like a position but is none.
    """
    plain = " ".join(_DECORATION.sub(" ", text[:_MAX_LENGTH].translate(_PLAIN).lower()).split())
    if found := _DESIGNATION.fullmatch(plain):
        plain = found.expand(r"\1:\2:\3.\g<4>0 \5:\6:\7.\g<8>0")
    if not _STARTS_LIKE_ONE.match(plain):
        return None
    if "." not in plain and re.fullmatch(r"[^,]*\d,\d[^,]*[ +-][^,]*\d,\d[^,]*", plain):
        plain = plain.replace(",", ".")
    words = re.sub(r"([+-]) ?", r" \1", plain.replace(",", " ")).split()
    middle = next((at for at, word in enumerate(words) if at and word[0] in "+-"), len(words) // 2)
    ra, dec = " ".join(words[:middle]), " ".join(words[middle:])
    ra_deg, dec_deg = angle_deg(ra, is_ra=True), angle_deg(dec)
    if ra_deg >= 0 and is_on_sky(ra_deg, dec_deg) and 2 * middle == len(words) and "h" not in dec:
        return ra_deg % 360, dec_deg
    raise RochelobeError(
        f"{text[:_MAX_LENGTH]} is not a position. Give RA (0 to 360) and Dec (-90 to 90) in degrees, as in "
        "188.736 -5.2, or with RA in hours, as in 12:34:56.7 -05:12:00."
    )
