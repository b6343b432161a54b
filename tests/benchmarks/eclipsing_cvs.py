"""How often simulated dwarf novae are tagged when they are known to be CVs.

python -m tests.benchmarks.eclipsing_cvs
"""

import numpy as np

from rochelobe.models.morphology.classify import classify_light_curves
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from tests.support.light_curves import drift_turns, dwarf_nova

STARS = 200


def main():
    print("epochs  eclipsing  tagged  tagged with the exact period")
    for epochs in (120, 250):
        for eclipsing in (True, False):
            curves, periods_days = zip(*(dwarf_nova(seed, eclipsing, epochs) for seed in range(STARS)), strict=True)
            exact = [
                drift_turns(verdict.period_days, period_days, curve) < 0.25
                for verdict, period_days, curve in zip(classify_light_curves(curves), periods_days, curves, strict=True)
                if verdict.label in MORPHOLOGIES
            ]
            print(f"{epochs:6} {eclipsing!s:>10} {len(exact) / STARS:7.3f} {np.sum(exact) / STARS:29.3f}")


if __name__ == "__main__":
    main()
