from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from hypothesis import example, given
from hypothesis import strategies as st

from rochelobe.broker.config import Config
from rochelobe.broker.state.entries import Key
from rochelobe.broker.state.sky_index import SkyIndex
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream.rescore import rescore
from rochelobe.models.simulation.alerts import encode_ztf_alert, ztf_alerts
from rochelobe.models.simulation.observing import censor
from rochelobe.schemas.astro.positions import direction
from rochelobe.schemas.astro.times import barycentric_mjd
from rochelobe.schemas.light_curve import LightCurve, mag_to_njy
from rochelobe.schemas.spectrum_alert import encode_spectrum
from tests.support.alerts import simulated_spectrum

PERIOD_DAYS = 0.0731
RA_DEG, DEC_DEG = 0.0002, 20.0


@pytest.fixture(scope="module")
def dwarf_nova_alerts():
    """One deep eclipse in an orbit too short for the usual search, with flickering and outbursts."""
    rng = np.random.default_rng(0)
    mjd = np.sort(58300.2 + rng.integers(0, 700, 400) + rng.uniform(0, 0.25, 400))
    phase = (barycentric_mjd(mjd, RA_DEG, DEC_DEG) / PERIOD_DAYS + 0.5) % 1 - 0.5
    mag = 17 + 1.5 * np.exp(-0.5 * (phase / 0.035) ** 2) + rng.normal(0, 0.05, 400) - 3 * (mjd % 90 < 7)
    flux_njy = mag_to_njy(mag)
    bands, no_limits = rng.choice(["g", "r"], 400), np.zeros(400, bool)
    curve = LightCurve("nova", mjd, bands, flux_njy, 0.02 * flux_njy, no_limits, ra_deg=RA_DEG, dec_deg=DEC_DEG)
    return [encode_ztf_alert(alert) for alert in ztf_alerts(censor(rng, curve))]


def spectrum(kind, name, west_arcsec):
    ra_deg = (RA_DEG - west_arcsec / 3600 / np.cos(np.radians(DEC_DEG))) % 360
    return encode_spectrum(replace(simulated_spectrum(kind), spectrum_id=name, ra_deg=ra_deg, dec_deg=DEC_DEG))


@pytest.mark.parametrize("spectrum_first", [True, False])
def test_an_eclipsing_cv_is_found_whichever_comes_first_and_can_be_withdrawn(site, dwarf_nova_alerts, spectrum_first):
    spectra = [spectrum("cv", "on", 2), spectrum("cv", "beside", 4), spectrum("star", "ordinary", 0)]
    sendings = [(spectra, site.config.topics.spectra_backfill), (dwarf_nova_alerts, None)]
    with site.worker() as worker:
        for values, topic in sendings if spectrum_first else sendings[::-1]:
            site.feed(worker, values, topic)
        tags = site.tags("eclipsing_cv")
        assert {(tag["object_id"], tag["spectrum_id"], tag["label"]) for tag in tags} == {
            ("nova", "on", "eclipsing_cv")
        }
        assert tags[-1]["period_days"] == pytest.approx(PERIOD_DAYS, rel=1e-4)
        assert (tags[-1]["separation_arcsec"], tags[-1]["backfill"]) == (pytest.approx(2, abs=0.3), not spectrum_first)

        site.configure(filters=[{"name": "late", "labels": ["eclipsing_cv"]}])
        site.create_topic(late := site.config.filter_topics["late"])
        assert rescore(site.config, every_star=True)["tags"] == 2
        assert len(site.messages(late)) == 1

        site.feed(worker, [spectrum("star", "on", 2)])
    assert site.tags("eclipsing_cv")[-1]["label"] == "not_eclipsing_cv"
    assert not any(entry.pending_tags for entry in site.entries().values())


@given(st.floats(0, 360), st.floats(-90, 90), st.floats(0, 360))
@example(0, 90, 10)
@example(123, -89.9996, 180)
@example(0, 0, 225)
def test_the_sky_index_has_no_seams(redis_server, ra_deg, dec_deg, angle_deg):
    config = Config(namespace="sky", kafka={"bootstrap.servers": "unused"}, redis={"url": redis_server.url})
    star, inside, outside = (
        Key("star", "ZTF", "s"),
        *(Key("spectrum", "", f"{name}{ra_deg}{dec_deg}{angle_deg}") for name in "io"),
    )
    placed = SkyCoord([ra_deg] * 2, [dec_deg] * 2, unit="deg").directional_offset_by(
        [angle_deg] * 2 * units.deg, [2.9, 3.1] * units.arcsec
    )
    with closing(Store(config)) as store:
        index = SkyIndex(store, expiry_days=1)
        index.add(dict(zip((inside, outside), direction(placed.ra.deg, placed.dec.deg), strict=True)))
        found = index.near("spectrum", {star: direction(ra_deg, dec_deg)}, 3)[star]
    assert found[inside] == pytest.approx(2.9, abs=0.01)
    assert outside not in found
