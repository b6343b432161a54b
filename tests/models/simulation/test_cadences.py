import erfa
import numpy as np
import pytest

from rochelobe.models.simulation.cadences import RUBIN, ZTF, draw_cadence
from rochelobe.schemas.light_curve import MJD_ZERO_JD


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("survey", "bands"), [(ZTF, "gr"), (RUBIN, "ugrizy")])
def test_visits_come_in_seasons_at_night_near_the_meridian(survey, bands, seed):
    cadence = draw_cadence(np.random.default_rng(seed), survey, 1500)
    assert set(cadence.band) == set(bands)
    assert (np.diff(cadence.mjd) > 0).all()
    assert (np.diff(cadence.mjd) > 100).sum() in (3, 4, 5)
    local_hour = (cadence.mjd + survey.longitude_deg / 360) % 1 * 24
    assert ((local_hour > 19) | (local_hour < 5)).all()
    sidereal_deg = np.degrees(erfa.gmst82(MJD_ZERO_JD, cadence.mjd)) + survey.longitude_deg
    assert np.abs((sidereal_deg - cadence.ra_deg + 180) % 360 - 180).max() < 4 * 15
