from collections import Counter

import numpy as np

from rochelobe.models.simulation.sky import simulate_sky


def test_the_sky_holds_every_morphology_among_impostors():
    sky = simulate_sky(25, seed=3)
    labels = Counter(star.label for star, _ in sky)
    assert labels == {"detached": 5, "semi_detached": 5, "over_contact": 5, "not_eclipsing": 10}
    assert len({curve.object_id for _, curve in sky}) == 25
    for _, curve in sky:
        assert curve.object_id.startswith("SIM")
        assert curve.time_system == "JD_UTC"
        assert not curve.is_limit.all()


def test_a_star_depends_on_the_seed_and_not_on_the_size_of_the_sky():
    small, large, other = (simulate_sky(*args)[2][1] for args in ((3, 1), (9, 1), (3, 2)))
    assert np.array_equal(small.flux_njy, large.flux_njy)
    assert not np.array_equal(small.flux_njy, other.flux_njy)
    assert small.object_id != other.object_id
