import gzip
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing

import pytest

from rochelobe.broker.archives.replay import ReplayOptions, replay
from rochelobe.broker.archives.replay_progress import ReplayProgress
from rochelobe.broker.archives.sources import Sources
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.spectrum_alert import encode_spectrum
from rochelobe.schemas.tables.lamost_catalogue import read_selection
from tests.support.alerts import read_one, simulated_spectrum, ztf_message
from tests.support.archives import tarball
from tests.support.installation import wait_for, work_through
from tests.support.web import web_server


def night(names):
    return tarball({f"{name}.avro": ztf_message(object_id=str(name)) for name in names})


def run_replay(site, *arguments, selection=None, pause_s=0.01, **options):
    refused = {}
    options = ReplayOptions(site.path.with_suffix(".progress"), **options)
    replay(site.config, Sources(list(map(str, arguments)), pause_s, selection), options, refused.__setitem__)
    return refused


def sent(site):
    return Counter(read_one(m.value()).object_id for m in site.messages(site.config.topics.alerts_backfill))


def test_backfill_tags_are_marked(site, tmp_path):
    (tmp_path / "cv.avro.gz").write_bytes(gzip.compress(encode_spectrum(simulated_spectrum("cv"))))
    assert run_replay(site, tmp_path) == {}
    with site.worker() as worker:
        work_through(worker, 1)
    assert [tag["backfill"] for tag in site.tags("cv")] == [True]


def test_a_second_run_sends_only_what_is_new_changed_or_was_refused(site, install, tmp_path):
    (tmp_path / "1.tar.gz").write_bytes(night("ab"))
    (tmp_path / "2.tar.gz").write_bytes(night("cd")[:-30])
    assert run_replay(site, tmp_path).keys() == {str(tmp_path / "2.tar.gz")}
    (tmp_path / "0.avro").write_bytes(ztf_message(object_id="e"))
    (tmp_path / "2.tar.gz").write_bytes(night("cd"))
    assert run_replay(site, tmp_path) == {}
    assert sent(site).keys() == set("abcde")
    assert (sent(site)["a"], sent(site)["e"]) == (1, 1)
    run_replay(site, tmp_path, again=True)
    assert sent(site)["a"] == 2

    other = install()
    replay(other.config, Sources([str(tmp_path)]), ReplayOptions(site.path.with_suffix(".progress")), print)
    assert sent(other) == Counter("abcde")


def test_it_waits_for_the_workers_and_resumes_after_a_kill(site, tmp_path):
    (tmp_path / "night.tar.gz").write_bytes(night(range(1000)))
    progress_file = site.path.with_suffix(".progress")
    command = ("replay", tmp_path, "--max-lag", 200, "--jobs", 1, "--progress-file", progress_file)
    first = site.start(*command, stderr=subprocess.DEVNULL)
    try:
        wait_for(lambda: site.lag() >= 200)
        with closing(sqlite3.connect(progress_file)) as progress:  # a kill before it is written would repeat files
            wait_for(lambda: progress.execute("SELECT COUNT(*) FROM delivered").fetchall() == [(site.lag(),)])
        time.sleep(1)  # in which it must send no more
        assert (first.poll(), site.lag() < 400) == (None, True)
    finally:
        first.kill()
        first.wait()
    second = site.start(*command)
    with site.worker() as worker:
        work_through(worker, 1000)
    assert second.wait(60) == 0
    assert sent(site) == Counter(map(str, range(1000)))


def test_downloads_retry_resume_pause_and_keep_tokens_secret(site, tmp_path):
    whole, requests = night(range(40)), []

    def answer(request):
        requests.append((time.monotonic(), request.path, request.headers["Range"]))
        attempt = sum(path == request.path for _, path, _ in requests)
        if "night" not in request.path:
            return (200, gzip.compress(ztf_message(object_id="one")), {}) if "/1?" in request.path else (404, b"", {})
        if attempt == 1:
            return 429, b"", {"Retry-After": 1}
        return (200, whole[:500], {"Content-Length": len(whole)}) if attempt == 2 else (206, whole[500:], {})

    with web_server(answer) as url:
        (tmp_path / "urls.txt").write_text(
            f"#wget -i this\r\n{url}/night.tar.gz\r\n\r\n{url}/1?token=s3\n{url}/2?token=s3"
        )
        assert run_replay(site, tmp_path / "urls.txt", pause_s=0.2) == {
            f"{url}/2": "the server answers HTTP 404 Not Found"
        }
        times, _, ranges = zip(*requests, strict=True)
        assert ranges == (None, None, "bytes=500-", None, None)
        assert times[1] - times[0] >= 1
        assert times[4] - times[3] >= 0.2
        run_replay(site, tmp_path / "urls.txt")
        assert [path for _, path, _ in requests[5:]] == ["/2?token=s3"]
    assert sent(site) == Counter([*map(str, range(40)), "one"])


def test_a_download_list_names_its_other_lines_and_a_data_file_is_no_list(tmp_path):
    (tmp_path / "list.txt").write_text("http://localhost/1\nftp://localhost/2\n")
    (tmp_path / "data.txt").write_text("http://localhost/about\n4000 1\n4001 2\n")
    names = [source.name for source in Sources([str(tmp_path / "list.txt"), str(tmp_path / "data.txt")])]
    assert names == ["http://localhost/1", f"{tmp_path}/list.txt, line 2", f"{tmp_path}/data.txt"]


def test_a_failed_download_does_not_finish_a_half_sent_tarball(site):
    whole = night(range(300))
    answers = [(200, whole[: len(whole) // 2], {}), (403, b"", {}), (200, whole, {})]
    with web_server(lambda _: answers.pop(0)) as url:
        assert [len(run_replay(site, f"{url}/night.tgz")) for _ in range(3)] == [1, 1, 0]
    assert sent(site) == Counter(map(str, range(300)))


def test_a_catalogue_narrows_a_replay_and_a_wider_one_sends_the_rest(site, data, tmp_path):
    (tmp_path / "few.csv").write_text("obsid|class\n740103106|STAR\n740103113|QSO\n")
    folder, topic = data / "spectra/files/lamost_dr7", site.config.topics.spectra_backfill
    run_replay(site, folder, selection=read_selection(tmp_path / "few.csv", ["STAR"]))
    assert [message.key() for message in site.messages(topic)] == [b"lamost:dr7:740103106"]
    run_replay(site, folder)
    assert len({message.key() for message in site.messages(topic)}) == 41


def test_progress_of_format_1_opens_and_a_newer_one_is_refused(tmp_path):
    with sqlite3.connect(tmp_path / "p") as database:
        database.executescript(
            "PRAGMA user_version = 1; CREATE TABLE delivered (digest BLOB PRIMARY KEY) WITHOUT ROWID;"
            "INSERT INTO delivered VALUES (x'4b80cefb82a3affaa48f72f11bae4057');"
        )
        progress = ReplayProgress(tmp_path / "p", "cluster")
        assert ("file" in progress, "other" in progress) == (True, False)
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(RochelobeError, match="newer release"):
        ReplayProgress(tmp_path / "p", "cluster")
