"""Run by `elisa_oracle.py` in ELISa's own environment: a system on each line in, its curves on each line out."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

answers, sys.stdout = sys.stdout, sys.stderr  # ELISa logs to standard output
with tempfile.TemporaryDirectory() as home:
    # Without a configuration file, importing ELISa starts a dialogue and offers downloads.
    config = Path(home) / "elisa.ini"
    config.write_text(f"[general]\nhome = {home}\nsuppress_logger = true\nsuppress_warnings = true\n")
    os.environ["ELISA_CONFIG"] = str(config)
    from elisa import BinarySystem, Observer

    for line in sys.stdin:
        job, start = json.loads(line), time.process_time()
        try:
            observer = Observer(passband=job["passbands"], system=BinarySystem.from_json(job["system"]))
            _, flux = observer.lc(phases=np.array(job["phase"]))
            answer = {"flux": [flux[name].tolist() for name in job["passbands"]], "cpu_s": time.process_time() - start}
        except Exception as error:  # ELISa's errors share no base class
            answer = {"refused": repr(error)}
        print(json.dumps(answer), file=answers, flush=True)
