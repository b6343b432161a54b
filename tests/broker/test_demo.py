import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

import psutil
import pytest

from rochelobe.schemas.rows import is_new, is_withdrawn, subject_of
from rochelobe.schemas.spectrum_alert import encode_spectrum
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from tests.support.alerts import simulated_spectrum, ztf_message, ztf_row
from tests.support.installation import ROCHELOBE, rochelobe, wait_for
from tests.support.web import client, served_address


@contextmanager
def demo(folder, *arguments, stdout=subprocess.PIPE):
    """Started with SIGINT ignored, as a shell starts a background job. It must leave nothing behind."""
    command = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", ROCHELOBE, "demo", *arguments]
    environment = os.environ | {"TMPDIR": str(folder)}
    with subprocess.Popen(command, env=environment, stdout=stdout, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=60)[1]
    assert not list(folder.glob("rochelobe*"))


def test_the_demo_tags_its_cast_and_its_summary_agrees_with_its_page(tmp_path):
    printed = tmp_path / "tags.jsonl"
    with printed.open("w") as file, demo(tmp_path, "--serve", "--port", "0", "--format", "jsonl", stdout=file) as run:
        address, said = served_address(run)
        tags = {subject_of(tag): tag for tag in map(json.loads, printed.read_text().splitlines())}
        counts = Counter(tag["label"] for tag in tags.values() if not is_withdrawn(tag))
        assert f"Tags: {counts.total()} standing" in said
        assert f"{counts['cv_candidate']} CV candidate, 1 eclipsing CV)" in said
        with client(address) as web:
            wait_for(lambda: f"all <b>{counts.total()}</b>" in web.get("").text)
            assert f"CV candidate <b>{counts['cv_candidate']}</b>" in web.get("").text
            wait_for(lambda: "notice good" in web.get("health").text)
        explained = rochelobe("explain", "SIM-dwarf-nova", *re.search(r"--config \S+", said)[0].split(), cwd=tmp_path)
    assert run.returncode == 0
    assert counts.keys() >= set(MORPHOLOGIES)
    assert [is_new(tags[f"morphology/ZTF/SIM-{name}"]) for name in ("known", "new")] == [False, True]
    assert tags["eclipsing_cv/ZTF/SIM-eclipsing-cv/simulated/SIM-eclipsing-cv:1"]["label"] == "eclipsing_cv"
    assert tags["outburst/ZTF/SIM-dwarf-nova"]["has_cv_spectrum"]
    assert is_withdrawn(tags["cv/simulated/SIM-withdrawn"])
    assert "CV candidate by its outbursts" in explained.stdout
    assert explained.stdout.count("Spectrum here") == 2


def test_the_demo_plays_files_names_dead_letters_and_suggests_a_star_to_explain(tmp_path):
    (tmp_path / "cv.avro").write_bytes(encode_spectrum(simulated_spectrum("cv")))
    (tmp_path / "star.avro").write_bytes(ztf_message())
    (tmp_path / "late.avro").write_bytes(ztf_message(ztf_row(jd=3e6)))
    with demo(tmp_path, "--serve", "--port", "0", *tmp_path.iterdir()) as run:
        address, said = served_address(run)
        assert "late.avro: dead letter: the alert's time" in said
        assert "Tags: 1 standing (1 CV candidate), and 0 withdrawn" in said
        with client(address) as web:
            page = wait_for(lambda: "1 worker running" in (text := web.get("health").text) and text)
        assert ("1 dead letter could not" in page, "notice good" in page) == (True, False)
        suggested = re.search(r"explain ZTF00test --config \S+", said)[0].split()
        assert "It waits for more epochs" in rochelobe(*suggested, "--no-plot").stdout


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_demo_cleans_up(tmp_path, interruption):
    with demo(tmp_path) as run:
        assert run.stdout.readline().startswith("object")
        (server,) = wait_for(psutil.Process(run.pid).children)
        run.send_signal(interruption)
        run.wait(60)
    assert not server.is_running()


@pytest.mark.parametrize(("stop", "exit_code"), [("signal.raise_signal(signal.SIGINT)", 130), ("pass", 1)])
def test_an_interruption_that_a_library_garbles_is_no_crash(stop, exit_code):
    script = f"""
import contextlib, signal
from rochelobe.broker import cli

def app():
    cli.serve.stop_on_signals()
    with contextlib.suppress(KeyboardInterrupt):
        {stop}
    raise SystemError

cli.app = app
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (exit_code, exit_code == 1)
