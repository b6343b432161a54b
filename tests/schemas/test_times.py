import numpy as np
import pytest
from astropy import units
from astropy.coordinates import EarthLocation, SkyCoord
from astropy.time import Time
from astropy.utils import iers

from rochelobe.schemas.astro.times import DAY_S, barycentric_mjd, tai_minus_utc_s


@pytest.mark.parametrize(("ra_deg", "dec_deg"), [(0, 0), (90, 23.4), (270, 66.6), (359.9, -89.9)])
def test_barycentric_time_agrees_with_astropy(ra_deg, dec_deg):
    mjd = np.random.default_rng(0).uniform(53000, 60500, 50)
    with iers.conf.set_temp("auto_download", False), iers.conf.set_temp("auto_max_age", None):
        palomar = EarthLocation.from_geodetic(-116.86, 33.36, 1700)
        time = Time(mjd, format="mjd", scale="utc", location=palomar)
        expected = (time.tdb + time.light_travel_time(SkyCoord(ra_deg * units.deg, dec_deg * units.deg))).mjd
    assert np.abs(barycentric_mjd(mjd, ra_deg, dec_deg) - expected).max() * DAY_S < 0.15


def test_the_leap_second_of_2017():
    assert tai_minus_utc_s(np.array([57753.9, 57754.0, 70000])).tolist() == [36, 37, 37]


def test_no_times_and_unknown_times():
    assert barycentric_mjd(np.empty(0), 1, 2).size == 0
    assert np.isnan(barycentric_mjd(np.array([np.nan, 59000]), 1, 2)).tolist() == [True, False]
