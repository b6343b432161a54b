from datetime import UTC, datetime, timedelta

import pytest
from astropy import units
from astropy.coordinates import EarthLocation, SkyCoord
from astropy.time import Time
from astropy.utils import iers
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.broker.display.ephemeris import next_eclipses
from rochelobe.broker.display.wording import eclipse_error, facts
from tests.support.tags import star, tag

NOW = datetime(2025, 2, 10, tzinfo=UTC)


@pytest.mark.parametrize("ra_deg", [150.0, 330.0])
@pytest.mark.parametrize(("system", "tolerance_s"), [("BJD_TDB", 0.5), ("HJD", 5)])
def test_the_time_on_earth_agrees_with_astropy(ra_deg, system, tolerance_s):
    (eclipse,) = next_eclipses(tag(star(ra_deg=ra_deg, time_system=system)), NOW, 1)
    with iers.conf.set_temp("auto_download", False):
        seen = Time(eclipse.utc, location=EarthLocation(0, 0, 0, unit=units.m))
        place = SkyCoord(ra_deg, 20, unit="deg")
        if system == "BJD_TDB":
            corrected = seen.tdb + seen.light_travel_time(place)
        else:
            corrected = seen.utc + seen.light_travel_time(place, "heliocentric")
    assert (corrected.jd - eclipse.jd) * 86400 == pytest.approx(0, abs=tolerance_s)
    assert abs(seen.jd - eclipse.jd) * 86400 > 300


@given(st.floats(0.05, 500), st.none() | st.floats(0.1, 0.9), st.floats(0, 359))
def test_they_are_the_very_next_ones_in_order(period_days, secondary_phase, ra_deg):
    fields = tag(star(period_days=period_days, secondary_phase=secondary_phase, ra_deg=ra_deg))
    eclipses = next_eclipses(fields, NOW, 4)
    times = [NOW - timedelta(seconds=1), *(eclipse.utc for eclipse in eclipses)]
    assert times == sorted(times)
    assert times[1 if secondary_phase is None else 2] - NOW < timedelta(days=period_days + 0.012)
    for eclipse in eclipses:
        cycles = (eclipse.jd - fields["primary_minimum_jd"]) / period_days
        cycles -= secondary_phase if eclipse.kind == "secondary" else 0
        assert cycles == pytest.approx(round(cycles), abs=1e-6)


def test_the_error_grows_with_the_cycles_until_the_eclipse_is_lost():
    (near,) = next_eclipses(tag(star()), NOW, 1)
    cycles = (near.jd - 2460250.25) / 1.25
    assert near.error_days == pytest.approx((3e-4**2 + (cycles * 2e-6) ** 2) ** 0.5)
    assert eclipse_error(near) == "± 70 s"
    (lost,) = next_eclipses(tag(star(period_err_days=1e-3)), NOW, 1)
    assert eclipse_error(lost) == "± 9 h, too uncertain to plan on"


def test_times_never_corrected_are_kept_and_carry_the_light_time_as_an_error():
    (eclipse,) = next_eclipses(tag(star(time_system="JD_UTC", ra_deg=None, dec_deg=None)), NOW, 1)
    assert Time(eclipse.utc).jd == pytest.approx(eclipse.jd, abs=1e-8)
    assert eclipse.error_days * 86400 > 499


def test_facts_have_the_digits_of_their_errors_and_keep_zeros():
    shown = facts(tag(star(ra_deg=0.0, dec_deg=0.0, maxima_difference_mag=0.0)))
    assert shown["Period"] == "1.2500000 ± 0.0000020 d"
    assert (shown["Position"], shown["Maxima differ by"]) == ("0.00000 +0.00000", "0.000 mag")
    assert "Secondary depth" not in shown
