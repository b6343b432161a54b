"""A place on the sky as an astronomer types it."""

import re

from rochelobe.schemas.astro.positions import is_on_sky
from rochelobe.schemas.errors import RochelobeError

_LOOKS_LIKE_ONE = re.compile(r"J\d{6}[\d.]*[+-]\d{6}[\d.]*|[+-]?\d[\d.:hdms°]*[ +-][-+\d .:hdms°'\"]+")
_DEGREES = re.compile(r"([+-]?[\d.]+) ?([ +-][\d.]+)")
_PLAIN = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{PRIME}\N{DOUBLE PRIME},", "--'\" ")


def parse_position(text: str) -> tuple[float, float] | None:
    """RA and Dec in degrees, from decimal degrees or sexagesimal with RA in hours. None if the text is a name."""
    plain = " ".join(text.translate(_PLAIN).split())
    if not _LOOKS_LIKE_ONE.fullmatch(plain):
        return None
    try:
        ra_deg, dec_deg = map(float, found.groups()) if (found := _DEGREES.fullmatch(plain)) else _sexagesimal(plain)
        if ra_deg < 0 or not is_on_sky(ra_deg, dec_deg):
            raise ValueError("out of range")
    except ValueError:
        raise RochelobeError(
            f"{text} is not a position. Give RA (0 to 360) and Dec (-90 to 90) in degrees, as in 188.736 -5.2, "
            "or with RA in hours, as in 12:34:56.7 -05:12:00."
        ) from None
    return ra_deg, dec_deg


def _sexagesimal(text: str) -> tuple[float, float]:
    from astropy.coordinates import SkyCoord  # it takes longer to import than the page does to start

    place = SkyCoord(re.sub(r"(?<=[\ds])([+-])", r" \1", text) if text[0] != "J" else text, unit=("hourangle", "deg"))
    return float(place.ra.deg), float(place.dec.deg)
