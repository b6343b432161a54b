"""What the header of a spectrum from any telescope says, in FITS or in text."""

import hashlib
import math
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import PurePath
from typing import Any

from numpy.typing import NDArray

from rochelobe.schemas.arrays import Floats, Floats32
from rochelobe.schemas.astro.angles import angle_deg
from rochelobe.schemas.astro.positions import sky_position
from rochelobe.schemas.light_curve import MJD_ZERO_JD
from rochelobe.schemas.spectrum import Spectrum

Keywords = Callable[[str], str | None]

MJD_ZERO = datetime(1858, 11, 17, tzinfo=UTC)
MAX_STEM_LENGTH = 150
POSITIONS = (("OBJRA", "OBJDEC"), ("RA_TARG", "DEC_TARG"), ("RA", "DEC"))  # SEDM's RA and DEC are 2 arcminutes off
DATES = ("MJD_OBS", "MJD-OBS", "MJD", "JD")  # any may hold either kind of day
MJD_RANGE = (15_000, 100_000)


def digest(*arrays: NDArray[Any]) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:8]


def described(prefix: str, name: str, numbers: str, pixels: tuple[Floats, Floats32], keywords: Keywords) -> Spectrum:
    """It has no identity inside, so it is named for its file and the digest of its numbers."""
    stem = re.sub(r"[^\w.+-]", "_", PurePath(name.removesuffix(".gz")).stem)[:MAX_STEM_LENGTH]
    positions = (
        sky_position(angle_deg(keywords(ra) or "", is_ra=True), angle_deg(keywords(dec) or "")) for ra, dec in POSITIONS
    )
    ra_deg, dec_deg = next((position for position in positions if None not in position), (None, None))
    if re.search(r"19\d\d|20(?!00)\d\d", (keywords("EQUINOX") or "").partition(".")[0]):  # not J2000
        ra_deg = dec_deg = None
    return Spectrum(f"{prefix}:{stem}:{numbers}", *pixels, None, ra_deg, dec_deg, _date(keywords))


def mjd_of(timestamp: str | None) -> float | None:
    try:
        moment = datetime.fromisoformat(timestamp or "")
    except ValueError:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - MJD_ZERO) / timedelta(days=1)


def _number(text: str | None) -> float:
    try:
        return float((text or "").replace(",", "."))
    except ValueError:
        return math.nan


def _date(keywords: Keywords) -> float | None:
    for keyword, zero in product(DATES, (0, MJD_ZERO_JD)):
        if MJD_RANGE[0] < (mjd := _number(keywords(keyword)) - zero) < MJD_RANGE[1]:
            return mjd
    day_and_time = f"{keywords('OBSDATE') or ''} {keywords('OBSTIME') or ''}".strip()
    return mjd_of(keywords("DATE-OBS") or keywords("OBSUTC") or day_and_time)
