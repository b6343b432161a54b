"""Real stars of the test split, told to a worker alert by alert: how many tags are withdrawn?

    python -m tests.benchmarks.withdrawals [STARS [SPLIT]]

A third of them get a new reference image that shifts their zero point, and a third a shift of which nothing tells.
It also checks that every tag is what `classify_light_curves` says of the epochs that were stored when it was published.
"""

import itertools
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from more_itertools import chunked

from rochelobe.broker.state.decisions import standing_label
from rochelobe.broker.state.entries import Key
from rochelobe.models import classify_light_curves
from rochelobe.models.retraining.morphology.stars import read_stars
from rochelobe.models.retraining.morphology.views import sparse_view
from rochelobe.models.simulation.alerts import encode_ztf_alert, ztf_alerts
from rochelobe.models.simulation.observing import censor
from rochelobe.schemas.light_curve import MJD_ZERO_JD
from tests.benchmarks.services import DATA, servers

ALERTS_A_BATCH = 400
MAX_WITHDRAWN_SHARE = 0.02
STEPS = ("no step", "a new reference", "a hidden step")
STEP_MAG = (0.1, 0.3)
ECLIPTIC_POLE = {"ra_deg": 270.0, "dec_deg": 66.56}  # where the barycentric correction is constant


def sample(n_stars, split, rng):
    """Half of them binaries, each with up to 150 epochs, censored as ZTF would. Gives (star, step) and alerts."""
    stars = read_stars([DATA / "lightcurves/photometry.parquet"], [DATA / "lightcurves/objects.parquet"], split)
    stars = [stars[index] for index in rng.permutation(len(stars)) if stars[index].survey in ("ASAS-3", "Catalina")]
    chosen = [star for kind in (True, False) for star in [s for s in stars if s.is_binary == kind][: n_stars // 2]]
    alerts, steps = [], {}
    for star, step in zip(chosen, itertools.cycle(STEPS)):
        curve = sparse_view(rng, star.curve)
        curve = replace(curve, mjd=curve.mjd - np.floor(curve.mjd.min()) + 58300, time_system="JD_UTC", **ECLIPTIC_POLE)
        curve = replace(curve, band=np.where(curve.band == curve.band[0], "g", "r"))
        alerts += _with_step(rng, curve, step)
        steps[curve.object_id] = (star, step)
    return steps, sorted(alerts, key=lambda alert: alert["candidate"]["jd"])


def _with_step(rng, curve, step):
    step_mjd, step_mag = np.quantile(curve.mjd, rng.uniform(0.3, 0.8)), rng.choice([-1, 1]) * rng.uniform(*STEP_MAG)
    if step == "a hidden step":
        scale = 10 ** (-0.4 * step_mag * (curve.mjd > step_mjd))
        curve = replace(curve, flux_njy=curve.flux_njy * scale, flux_err_njy=curve.flux_err_njy * scale)
    alerts = ztf_alerts(censor(rng, curve))
    for alert in alerts if step == "a new reference" else ():
        for row in [alert["candidate"], *(alert["prv_candidates"] or [])]:
            if row["jd"] > step_mjd + MJD_ZERO_JD and row["magpsf"]:
                row |= {name: row[name] + step_mag for name in ("magnr", "magpsf")}
    return alerts


def main(n_stars="600", split="test"):
    stars, alerts = sample(int(n_stars), split, np.random.default_rng(0))
    tags = {}
    with servers() as (install, _, _):
        site = install()
        site.configure(worker={"batch_size": ALERTS_A_BATCH, "batch_wait_s": 10})
        with site.worker() as worker:
            for batch in chunked(alerts, ALERTS_A_BATCH):
                site.feed(worker, [encode_ztf_alert(alert) for alert in batch])
                new = [tag for tag in site.tags() if tag["tag_id"] not in tags]
                entries = worker.store.load([Key("star", "ZTF", tag["object_id"]) for tag in new])
                for tag, entry, verdict in zip(
                    new, entries, classify_light_curves([e.curve for e in entries]), strict=True
                ):
                    due = (standing_label(entry.decision, verdict), pytest.approx(verdict.period_days))
                    assert (tag["label"], tag["period_days"]) == due
                    tags[tag["tag_id"]] = tag
    tagged = {tag["object_id"] for tag in tags.values()}
    withdrawn = {tag["object_id"] for tag in tags.values() if tag["label"] == "not_eclipsing"}
    print(f"{len(stars)} stars, {len(alerts):,} alerts, {len(tags)} revisions, each equal to its verdict")
    print(f"{len(tagged)} tagged, {sum(stars[name][0].is_binary for name in tagged)} of them catalogued binaries")
    print(f"{len(withdrawn)} ever withdrawn ({len(withdrawn) / len(tagged):.1%})")
    for step in STEPS:
        counts = (sum(stars[name][1] == step for name in names) for names in (withdrawn, tagged))
        print("  {}: {} of {}".format(step, *counts))
    print("revised because:", dict(Counter(tag["revised_because"] for tag in tags.values()).most_common()))
    assert len(withdrawn) < MAX_WITHDRAWN_SHARE * len(tagged)


if __name__ == "__main__":
    main(*sys.argv[1:])
