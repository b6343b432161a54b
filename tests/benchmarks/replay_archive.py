"""Replay a large archive made of real DR7 files, once unbroken and once killed halfway, and compare the tags.

python -m tests.benchmarks.replay_archive [SPECTRA]
"""

import io
import subprocess
import sys
import tarfile
import time

import numpy as np
import psutil
from astropy.io import fits
from isal import igzip

from rochelobe.broker.kafka.clients import observer, partitions, watermarks
from rochelobe.schemas.spectrum_files import read_spectra
from tests.benchmarks.services import DATA, catch_up, cpu_s, memory_mb, running_worker, servers
from tests.benchmarks.spectrum_archive import FIRST_OBSID

FILES = DATA / "spectra/files"
SPECTRA_A_NIGHT = 5000
CV_EVERY = 250


def _template(path, cv=None):
    """A DR7 file under FIRST_OBSID. DR7's sample has no CV, so one can be lent the flux of an SDSS CV."""
    with fits.open(path) as file:
        file[0].header["OBSID"] = FIRST_OBSID
        if cv:
            file[0].data[0] = np.interp(file[0].data[2], cv.wavelength_angstrom, cv.flux)
        file.writeto(written := io.BytesIO(), output_verify="silentfix")
    return written.getvalue()


def build_archive(folder, n_spectra):
    paths = sorted((FILES / "lamost_dr7").iterdir())
    stars = [_template(path) for path in paths]
    cvs = [_template(paths[0], *read_spectra(path.name, path.read_bytes())) for path in (FILES / "sdss_cv").iterdir()]
    folder.mkdir()
    for first in range(0, n_spectra, SPECTRA_A_NIGHT):
        with igzip.open(folder / f"{first:08}.tar.gz", "wb", 1) as night, tarfile.open(fileobj=night, mode="w|") as tar:
            for number in range(first, min(first + SPECTRA_A_NIGHT, n_spectra)):
                source = cvs[number // CV_EVERY % len(cvs)] if number % CV_EVERY == 0 else stars[number % len(stars)]
                content = igzip.compress(source.replace(b"%d" % FIRST_OBSID, b"%d" % (FIRST_OBSID + number), 1), 1)
                entry = tarfile.TarInfo(f"plan/spec-{number}.fits.gz")
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))


def _sent(site):
    with observer(site.config.kafka) as consumer:
        found = partitions(consumer, site.config.topics.spectra_backfill.__eq__)
        return sum(watermarks(consumer, partition)[1] for partition in found)


def _replay(site, folder, worker, kill_at=None):
    replay = site.start("replay", folder, stderr=subprocess.DEVNULL)
    process, report_at = psutil.Process(replay.pid), 0
    while replay.poll() is None:
        if (sent := _sent(site)) >= report_at and replay.poll() is None:
            print(
                f"  {sent:9,} sent: replay {memory_mb(process):.0f} MB, worker {memory_mb(worker):.0f} MB", flush=True
            )
            report_at = sent + 20_000
        if kill_at and sent >= kill_at:
            replay.kill()
        time.sleep(1)
    return replay.returncode


def main(n_spectra=100_000):
    tags = []
    with servers() as (install, _, scratch):
        build_archive(scratch / "dr7", n_spectra)
        for kill_at in (None, n_spectra // 2):
            print(f"killed at {kill_at:,}, then resumed" if kill_at else "unbroken")
            with running_worker(site := install(streams=[])) as worker:
                assert not kill_at or _replay(site, scratch / "dr7", worker, kill_at) == -9
                assert _replay(site, scratch / "dr7", worker) == 0
                catch_up(site)
                tags.append({message.value() for message in site.messages(site.config.topics.cv)})
                print(f"  {_sent(site):,} messages, {len(tags[-1])} tags, {cpu_s(worker):.0f} s of the worker's CPU")
    assert len(tags[0]) == -(-n_spectra // CV_EVERY), "not every CV was tagged, or a star was"
    assert tags[0] == tags[1], "the tags differ"
    print("the same tags, byte for byte")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
