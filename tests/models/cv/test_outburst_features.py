import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.models.cv.outbursts.features import outburst_features
from rochelobe.models.cv.outbursts.screen import heights_of
from rochelobe.schemas.light_curve import LightCurve
from tests.models.cv import outburst_oracle


@given(st.integers(0, 10**6), st.integers(20, 200), st.sampled_from([3, 60, 3000]), st.floats(0, 0.5))
def test_the_compiled_features_are_those_of_plain_numpy(seed, count, span_days, limit_share):
    rng = np.random.default_rng(seed)
    mjd = 59000 + rng.integers(0, span_days, count) + rng.uniform(0, 0.2, count).round(2)
    flux, is_limit = np.exp(rng.exponential(0.5, count)), rng.random(count) < limit_share
    flux[is_limit] = rng.choice([0.0, 1.0])
    if heights := heights_of(
        LightCurve("x", mjd, rng.choice(["g", "r"], count), flux, rng.uniform(1, 3, count), is_limit)
    ):
        np.testing.assert_allclose(outburst_features(heights), outburst_oracle.outburst_features(heights), atol=1e-9)
