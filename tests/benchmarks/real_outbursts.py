"""Which real ZTF stars reach the outbursts topic, when their alerts go through a worker night by night.

python -m tests.benchmarks.real_outbursts    # needs the real histories, under ROCHELOBE_DATA
"""

import pandas as pd
from more_itertools import map_reduce

from rochelobe.models.simulation.alerts import encode_ztf_alert
from tests.benchmarks.services import DATA, servers
from tests.support.alerts import real_alerts


def main():
    stars = pd.read_parquet(DATA / "alerts/history_objects.parquet").set_index("object_id").dropna(subset="label")
    alerts = [alert for name in stars.index for alert in real_alerts(DATA, name)]
    nights = map_reduce(alerts, lambda alert: int(alert["candidate"]["jd"] + 0.75), encode_ztf_alert)
    with servers() as (install, _, _):
        site = install()
        site.configure(worker={"batch_wait_s": 0.02})
        with site.worker() as worker:
            for night in sorted(nights):
                site.feed(worker, nights[night])
        tags, latest, entries = site.tags("outburst"), site.latest_tags("outburst"), site.entries()
    counts = pd.DataFrame(
        {
            "stars": 1,
            "with a light curve": [name in entries and len(entries[name].curve) > 0 for name in stars.index],
            "ever tagged": stars.index.isin(tag["object_id"] for tag in tags),
            "still tagged": stars.index.isin(name for name, tag in latest.items() if tag["label"] == "cv_candidate"),
        },
        stars.index,
    )
    print(f"{len(alerts):,} alerts on {len(nights)} nights: {dict(worker.outcomes)}")
    print(counts.groupby(stars.label).sum().to_string())


if __name__ == "__main__":
    main()
