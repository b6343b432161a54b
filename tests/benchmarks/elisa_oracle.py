"""Compare the Roche model with ELISa at its default settings, in agreement and in CPU time.

ELISa is GPL and pins an old numpy, so it runs in an environment of its own. Its curves are kept in the journal, so a
second run costs nothing and a larger --systems adds to it.

    python3.11 -m venv elisa-env && elisa-env/bin/pip install elisa==0.6.2
    python -m tests.benchmarks.elisa_oracle elisa-env/bin/python journal.jsonl --systems 210
"""

import argparse
import json
import subprocess
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from rochelobe.models.binary.export import elisa_system
from rochelobe.models.binary.light import light_curve, whole_curve
from rochelobe.models.binary.system import Spot, System
from rochelobe.models.simulation.binaries import draw_binary
from rochelobe.models.simulation.populations import POPULATIONS

PASSBANDS_NM = {"SLOAN.SDSS.g": 475.0, "SLOAN.SDSS.i": 770.0}  # the means of ELISa's filter curves


def draw(number):
    """Each population in turn, less what the two codes define differently or ELISa cannot mesh."""
    star = draw_binary(np.random.default_rng([1, number]), list(POPULATIONS)[number % len(POPULATIONS)], 16)
    system = star.system
    spots = tuple(spot for spot in system.spots[:1] if 60 < spot.longitude_deg < 300 and not system.eccentricity)
    scale = min(system.gravity_darkening_scale, 1)
    return star, replace(system, spots=spots, third_light=0.0, gravity_darkening_scale=scale)


def ask(elisa, number):
    star, system = draw(number)
    phase = whole_curve(system)[0][:-1:2].round(7).tolist()
    parameters = elisa_system(system, star.period_days, 0.0, list(PASSBANDS_NM))
    for spot in system.spots:
        parameters["primary" if spot.star == 1 else "secondary"]["spots"] = [
            {
                "longitude": spot.longitude_deg,
                "latitude": spot.colatitude_deg,
                "angular_radius": spot.radius_deg,
                "temperature_factor": spot.temperature_ratio,
            }
        ]
    print(json.dumps({"system": parameters, "passbands": list(PASSBANDS_NM), "phase": phase}), file=elisa.stdin)
    return {"kind": star.kind, "system": asdict(system), "phase": phase} | json.loads(elisa.stdout.readline())


def compare(row):
    """The largest difference as a share of the tolerance: 5 mmag, or 2% of the depth."""
    system = System(**row["system"] | {"spots": tuple(Spot(**spot) for spot in row["system"]["spots"])})
    start = time.process_time()
    ours = light_curve(system, row["phase"], list(PASSBANDS_NM.values()))
    cpu_s = time.process_time() - start
    theirs = -2.5 * np.log10(row["flux"])
    difference = -2.5 * np.log10(ours) - theirs
    difference -= np.median(difference, axis=1, keepdims=True)
    miss = (np.abs(difference).max(axis=1) / np.maximum(0.005, 0.02 * np.ptp(theirs, axis=1))).max()
    return {
        "kind": row["kind"],
        "miss": miss,
        "agrees": miss <= 1,
        "our_ms": 1e3 * cpu_s,
        "elisa_ms": 1e3 * row["cpu_s"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("python", help="of ELISa's environment")
    parser.add_argument("journal", type=Path)
    parser.add_argument("--systems", type=int, default=210)
    args = parser.parse_args()
    with args.journal.open("a+") as journal:
        journal.seek(0)
        rows = [json.loads(line) for line in journal]
        if len(rows) < args.systems:
            command = [args.python, "-I", str(Path(__file__).with_name("elisa_curves.py"))]
            with subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
            ) as elisa:
                ask(elisa, 0)  # ELISa compiles on first use
                for number in range(len(rows), args.systems):
                    rows.append(ask(elisa, number))
                    print(json.dumps(rows[-1]), file=journal, flush=True)
    computed = [row for row in rows if "flux" in row and np.isfinite(row["flux"]).all()]
    compare(computed[0])
    table = pd.DataFrame(map(compare, computed))
    medians = dict.fromkeys(("miss", "our_ms", "elisa_ms"), "median")
    print(table.groupby("kind").agg({"kind": "size", "agrees": "sum", **medians}).round(2))
    print(f"{table.agrees.sum()} of {len(table)} agree; ELISa refused {len(rows) - len(table)} more")
    ratio = table.elisa_ms / table.our_ms
    print(f"times faster: {ratio.median():.0f} at the median, {ratio.min():.0f} at least")


if __name__ == "__main__":
    main()
