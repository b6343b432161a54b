"""The sky over a site during one night.

It calls ERFA, as astropy does, but takes UT1 for UTC and the pole for fixed. That costs under 0.01 degrees, and
so no table of the Earth's orientation is needed for any date.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import erfa
import numpy as np
import tzfpy

from rochelobe.broker.display.ephemeris import mjd_of, utc_of
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.angles import angle_deg
from rochelobe.schemas.astro.positions import direction, separation_deg
from rochelobe.schemas.astro.times import DAY_S, TT_MINUS_TAI_S, tai_minus_utc_s
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import MJD_ZERO_JD

# The Sun's highest altitude in each. It sets with its centre below the horizon, by refraction and its own size.
TWILIGHTS_DEG = {"night": -18, "astronomical": -12, "nautical": -6, "civil": -0.833, "day": 90}
MINUTES_A_DAY = 1440

_SITE_FORMS = "give LAT,LON in degrees north and east, as in --site=-29.26,-70.73, or an observatory's name"


@dataclass(frozen=True, slots=True)
class Site:
    latitude_deg: float
    longitude_deg: float  # east, from -180 to 180
    zone: tzinfo


def parse_site(text: str, zone: str | None = None) -> Site:
    """Only a name needs the network, for astropy's list of observatories."""
    plain = text.strip("()[] ")
    is_name = re.search(r"[^\W\d_]{3}", plain.lower().replace("deg", ""))
    latitude_deg, longitude_deg = _observatory(plain) if is_name else _coordinates(plain)
    longitude_deg = (longitude_deg + 180) % 360 - 180
    return Site(latitude_deg, longitude_deg, _zone(zone or tzfpy.get_tz(longitude_deg, latitude_deg) or "UTC"))


def _coordinates(text: str) -> tuple[float, float]:
    """A height may follow, which moves no star. With N or S and E or W, either can come first."""
    with_decimal_commas = re.fullmatch(r"([^ ,]+,\d[^ ,]*),? +([^ ,]+,\d[^ ,]*)", text)
    text = re.sub(r"(?i)^([^,;]*[nsew]) +(\d[^,;]*[nsew])$", r"\1,\2", text)
    mark = next((mark for mark in ";," if mark in text), None)
    parts = with_decimal_commas.groups() if with_decimal_commas and mark == "," else text.split(mark)
    if len(parts) == 2 or (len(parts) == 3 and mark):
        first, second = (part.lower().replace("deg", "").strip() for part in parts[:2])
        if first.endswith(("e", "w")) or first.startswith(("e", "w")):
            first, second = second, first
        latitude_deg, longitude_deg = _signed_deg(first, "n", "s"), _signed_deg(second, "e", "w")
        if abs(latitude_deg) <= 90 and -180 <= longitude_deg <= 360:
            return latitude_deg, longitude_deg
    raise RochelobeError(f"{text} is no place on Earth: {_SITE_FORMS}")


def _signed_deg(text: str, positive: str, negative: str) -> float:
    if re.search(r"m ?[\d.]+s$", text):  # seconds, and not south
        return angle_deg(text)
    sign = -1 if text.startswith(negative) or text.endswith(negative) else 1
    bare = text.removeprefix(negative).removesuffix(negative).strip(positive + " ")
    return np.nan if bare != text and (angle_deg(bare) < 0) else sign * angle_deg(bare)


def _observatory(name: str) -> tuple[float, float]:
    from astropy.coordinates import EarthLocation, UnknownSiteException

    try:
        place = EarthLocation.of_site(name)
    except UnknownSiteException as error:
        like = f" (it has {', '.join(error.close_names)})" if error.close_names else ""
        raise RochelobeError(f"astropy knows no observatory {name}{like}: {_SITE_FORMS}") from None
    except OSError:
        raise RochelobeError(
            f"astropy cannot download its list of observatories to find {name}: give LAT,LON"
        ) from None
    return float(place.lat.deg), float(place.lon.deg)


def _zone(name: str) -> tzinfo:
    if offset := re.fullmatch(r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?(\d\d))?", name, re.IGNORECASE):
        with suppress(ValueError):
            return datetime.strptime(f"{offset[1]}{offset[2]:0>2}{offset[3] or '00'}", "%z").tzinfo  # type: ignore[return-value]
    with suppress(LookupError, ValueError, OSError):
        return ZoneInfo(name)
    for known in available_timezones():
        if known.lower() == name.lower().replace(" ", "_"):
            return ZoneInfo(known)
    raise RochelobeError(f"{name} is no time zone: give one like Europe/Prague, UTC or +02:00")


class Night:
    """From the Sun's mean noon on a local date to the next. Altitudes are those of centres, without refraction."""

    def __init__(self, site: Site, evening: date) -> None:
        self.site, self.evening = site, evening
        noon_mjd, solar_lead_days = mjd_of(datetime.combine(evening, time(12), site.zone)), site.longitude_deg / 360
        start_mjd = round(noon_mjd + solar_lead_days - 0.5) + 0.5 - solar_lead_days
        self.mjd = start_mjd + np.linspace(0, 1, MINUTES_A_DAY + 1)
        tt = self.mjd + (tai_minus_utc_s(self.mjd) + TT_MINUS_TAI_S) / DAY_S
        self._astrom, _ = erfa.ufunc.apci13(MJD_ZERO_JD, tt[MINUTES_A_DAY // 2])
        sun = -erfa.ufunc.epv00(MJD_ZERO_JD, tt)[0]["p"]
        longitude, latitude = np.radians([site.longitude_deg, site.latitude_deg])
        here = erfa.pvtob(longitude, latitude, 0, 0, 0, 0, erfa.era00(MJD_ZERO_JD, self.mjd))["p"] / erfa.DAU
        moon = erfa.moon98(MJD_ZERO_JD, tt)["p"]
        self._moon = erfa.rxp(self._astrom["bpn"], moon) - here
        self.sun_deg = self.altitude_deg(self._apparent(sun), self.mjd)
        self.moon_deg = self.altitude_deg(self._moon, self.mjd)
        self.moon_illumination = float(1 + np.cos(erfa.sepp(sun - moon, -moon)[MINUTES_A_DAY // 2])) / 2

    @classmethod
    def coming(cls, site: Site, now: datetime) -> "Night":
        """The night that it is, or the next if the Sun has risen."""
        last = cls(site, now.astimezone(site.zone).date() - timedelta(days=1))
        ends_mjd = last.dark_mjd(TWILIGHTS_DEG["civil"]) or (0, last.mjd[-1])
        return last if mjd_of(now) < ends_mjd[1] else cls(site, last.evening + timedelta(days=1))

    def towards(self, ra_deg: Floats, dec_deg: Floats) -> Floats:
        """Stars' directions from the equator of the night."""
        return self._apparent(direction(ra_deg, dec_deg))

    def _apparent(self, vectors: Floats) -> Floats:
        apparent: Floats = erfa.s2c(*erfa.atciqz(*erfa.c2s(vectors), self._astrom))
        return apparent

    def altitude_deg(self, towards: Floats, mjd: Floats) -> Floats:
        zenith_ra_deg = np.degrees(erfa.era00(MJD_ZERO_JD, mjd)) + self.site.longitude_deg
        return 90 - separation_deg(towards, direction(zenith_ra_deg, self.site.latitude_deg))

    def at(self, course: Floats, mjd: Floats) -> Floats:
        """Something that is known for each minute, such as `sun_deg`, at other times."""
        values: Floats = np.interp(mjd, self.mjd, course)
        return values

    def moon_distance_deg(self, towards: Floats, mjd: Floats) -> Floats:
        return separation_deg(towards, np.column_stack([self.at(axis, mjd) for axis in self._moon.T]))

    def dark_mjd(self, max_sun_deg: float) -> tuple[float, float] | None:
        """The first and the last minute with the Sun that low, if it ever is."""
        dark = self.mjd[self.sun_deg <= max_sun_deg]
        return (float(dark[0]), float(dark[-1])) if dark.size else None

    def local(self, mjd: float) -> datetime:
        return utc_of(MJD_ZERO_JD + mjd).astimezone(self.site.zone)
