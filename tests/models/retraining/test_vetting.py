import numpy as np
import pytest

from rochelobe.models.retraining.morphology.stars import LabelledStar
from rochelobe.models.retraining.morphology.vetting import vetted_period
from tests.support.light_curves import CONTACT, eclipses, observed

ORBIT_DAYS = 0.371234
ALIAS_DAYS = 1 / (1 / ORBIT_DAYS + 1.00274 / 2)


def vetted(shape, listed_days, label="over_contact"):
    curve = observed(shape, ORBIT_DAYS, epochs=300)
    return vetted_period(LabelledStar(curve, label, None, listed_days, listed_days is not None, "mine", False))


def test_a_rounded_period_is_refined_and_still_trusted():
    assert vetted(CONTACT, 0.3712) == (pytest.approx(ORBIT_DAYS, rel=3e-6), True)


@pytest.mark.parametrize("listed_days", [None, ALIAS_DAYS])
def test_a_missing_period_or_an_alias_gives_way_to_the_curves_own(listed_days):
    assert vetted(CONTACT, listed_days) == (pytest.approx(ORBIT_DAYS, rel=3e-6), False)


def test_the_catalogue_decides_between_an_orbit_and_its_double():
    assert vetted(eclipses(0.4, 0, 0.05), ORBIT_DAYS, "detached") == (pytest.approx(ORBIT_DAYS, rel=3e-6), True)


def test_noise_and_other_stars_are_left_as_they_are_listed():
    assert vetted(np.ones_like, None) == (None, False)
    assert vetted(CONTACT, ALIAS_DAYS, "rrc") == (ALIAS_DAYS, True)
