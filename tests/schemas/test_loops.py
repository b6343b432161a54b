import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.schemas.loops import quantile


@given(st.lists(st.integers(-5, 5) | st.floats(-9, 9), min_size=1, max_size=40), st.floats(0, 1))
def test_a_quantile_is_numpys(values, share):
    assert quantile(np.array(values, float), share) == pytest.approx(np.quantile(values, share), abs=1e-12)
