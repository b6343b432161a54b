from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rochelobe.schemas.astro.angles import parse_position
from rochelobe.schemas.errors import RochelobeError


@pytest.mark.parametrize(
    "text",
    [
        *("191.96335 -8.02305", "191.96335 - 8.02305", "191.96335-8.02305", "(191.96335, -8.02305)"),
        *("191,96335 -8,02305", "191,96335; -8,02305", "RA=191.96335 Dec=\N{MINUS SIGN}8.02305", "191.96335,-8.02305"),
        *("191.96335° -8.02305°", "191.96335d -8.02305d", "12:47:51.2 -08:01:23", "12 47 51.2 - 08 01 23 (J2000)"),
        *("12h47m51.2s -8d01m23s", "12h 47m 51.2s, -08° 01\N{PRIME} 23\N{DOUBLE PRIME}", "RA: 12:47:51.2 Dec: -8:1:23"),
        *("ZTF J124751.2-080123", "J124751.20-080123.0", "CSS_J124751.2-080123", "12:47:51.2 -8.02305"),
        *("J12475120-0801230", "2MASS J12475120-0801230", "2MASS 12475120-0801230", "CSS080505:124751.2-080123"),
    ],
)
def test_a_position_as_people_type_it(text):
    assert parse_position(text) == pytest.approx((191.96335, -8.02305), abs=1e-4)


def test_an_unsigned_declination_and_one_just_south_of_the_equator():
    assert parse_position("10 00 00 00 30 00") == pytest.approx((150, 0.5))
    assert parse_position("10:00:00 -00:29:60.0") == pytest.approx((150, -0.5))
    assert parse_position("0 90") == (0, 90)


@pytest.mark.parametrize(
    "text",
    [
        *("12:60:51.2 -08:01:23", "12:47:61 -08:01:23", "12:47:51.2", "25:00:00 +10:00:00", "191.96 -98.02", "400 10"),
        *("191.9x -8.02", "191.96.3 -8.02", "-5 10", "191.96 8.02 3", "J126051.2-080123", "191.96 --8", "12 47 51.2"),
        *("191.9633S -8.02", "191.96 8.02S", "191.96m -8.02", "191.96 -8.02'", "191.96 8.02°S", "1.5rad -8.02"),
        *("191.96 8.02N", "12:47:51 08:01:23S", "191.96 -2h"),
    ],
)
def test_a_mistyped_position_is_refused(text):
    with pytest.raises(RochelobeError, match="is not a position"):
        parse_position(text)


@pytest.mark.parametrize(
    "name", ["ZTF18aazxcwf", "313875415113400400", "61 Cyg", "3C 273", "lamost:dr7:1", "J1234-05", ""]
)
def test_a_name_is_no_position(name):
    assert parse_position(name) is None


@settings(max_examples=200, deadline=None)
@given(st.text("0123456789 .:,+-hdms°'eJ", max_size=24))
def test_any_text_is_a_name_a_place_on_the_sky_or_refused(text):
    with suppress(RochelobeError):
        ra_deg, dec_deg = parse_position(text) or (0, 0)
        assert 0 <= ra_deg < 360
        assert abs(dec_deg) <= 90
