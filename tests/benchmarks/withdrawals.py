"""Real stars of the test split, told to a worker alert by alert: how many tags are withdrawn?

    python -m tests.benchmarks.withdrawals [STARS]

It also checks that every tag is what `classify_light_curves` says of the epochs that were stored when it was published.
"""

import sys
from dataclasses import replace

import numpy as np
import pytest
from more_itertools import chunked

from rochelobe.broker.state.entries import Key
from rochelobe.models import classify_light_curves
from rochelobe.models.retraining.morphology.stars import read_stars
from rochelobe.models.retraining.morphology.views import sparse_view
from rochelobe.models.simulation.alerts import encode_ztf_alert, ztf_alerts
from rochelobe.models.simulation.observing import censor
from tests.benchmarks.services import DATA, servers

ALERTS_A_BATCH = 400
MAX_WITHDRAWN_SHARE = 0.05
ECLIPTIC_POLE = {"ra_deg": 270.0, "dec_deg": 66.56}  # where the barycentric correction is constant


def sample(n_stars, rng):
    """Half of them binaries, each with up to 150 epochs, censored as ZTF would. Gives the stars and their alerts."""
    stars = read_stars([DATA / "lightcurves/photometry.parquet"], [DATA / "lightcurves/objects.parquet"], "test")
    stars = [stars[index] for index in rng.permutation(len(stars)) if stars[index].survey in ("ASAS-3", "Catalina")]
    chosen = [star for kind in (True, False) for star in [s for s in stars if s.is_binary == kind][: n_stars // 2]]
    alerts = []
    for star in chosen:
        curve = sparse_view(rng, star.curve)
        curve = replace(curve, mjd=curve.mjd - np.floor(curve.mjd.min()) + 58300, time_system="JD_UTC", **ECLIPTIC_POLE)
        alerts += ztf_alerts(censor(rng, curve))
    return {star.curve.object_id: star for star in chosen}, sorted(alerts, key=lambda alert: alert["candidate"]["jd"])


def main(n_stars=500):
    stars, alerts = sample(n_stars, np.random.default_rng(0))
    tags = {}
    with servers() as (install, _, _):
        site = install()
        site.configure(worker={"batch_size": ALERTS_A_BATCH, "batch_wait_s": 10})
        with site.worker() as worker:
            for batch in chunked(alerts, ALERTS_A_BATCH):
                site.feed(worker, [encode_ztf_alert(alert) for alert in batch])
                new = [tag for tag in site.tags() if tag["tag_id"] not in tags]
                entries = worker.store.load([Key("star", "ZTF", tag["object_id"]) for tag in new])
                for tag, verdict in zip(new, classify_light_curves([entry.curve for entry in entries]), strict=True):
                    assert (tag["label"], tag["period_days"]) == (verdict.label, pytest.approx(verdict.period_days))
                    tags[tag["tag_id"]] = tag
    tagged = {tag["object_id"] for tag in tags.values()}
    withdrawn = {tag["object_id"] for tag in tags.values() if tag["label"] == "not_eclipsing"}
    print(f"{len(stars)} stars, {len(alerts):,} alerts, {len(tags)} revisions, each equal to its verdict")
    print(f"{len(tagged)} tagged, {sum(stars[name].is_binary for name in tagged)} of them catalogued binaries")
    print(f"{len(withdrawn)} ever withdrawn ({len(withdrawn) / len(tagged):.1%})")
    assert len(withdrawn) < MAX_WITHDRAWN_SHARE * len(tagged)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
