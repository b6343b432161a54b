import html
import re
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from astropy.table import Table
from waitress.trigger import trigger

from rochelobe.broker.local_services import free_port
from rochelobe.broker.web.server import serving
from rochelobe.schemas.errors import RochelobeError
from tests.support.alerts import ztf_message
from tests.support.installation import wait_for
from tests.support.tags import publish, star
from tests.support.web import client, served_address


def cards(response):
    return re.findall(r"<strong>(.*?)</strong>", response.text)


def test_a_withdrawn_tag_leaves_the_gallery_and_can_still_be_looked_up(web):
    assert "ZTF00gone" not in cards(web.get(""))
    assert cards(web.get("?label=detached&min_period=&min_dec=19&max_dec=21&sort=newest")) == ["ZTF00star"]
    assert "revision 2, which withdraws the tag" in (page := web.get("search?q=ztf00GONE").text)
    assert "Next eclipses" not in page
    assert cards(web.get("search?q=ZTF00g")) == ["ZTF00gone"]
    assert cards(web.get("search?q=v1+tst")) == ["ZTF00known"]


def test_an_object_shows_its_highest_revision_its_eclipses_and_its_pair(web):
    page = web.get("object?id=ZTF00star").text
    assert "<dd>1.2500000 ± 0.0000020 d</dd>" in page
    assert "<td>2.500000</td>" in page
    assert (page.count("<td>primary</td>"), page.count("<td>secondary</td>")) == (3, 3)
    assert "eclipsing CV" in page
    assert "eclipsing CV" in web.get("object?id=lamost:dr7:1").text


def test_an_untagged_star_says_why_and_an_unknown_one_the_likely_causes(web):
    waiting, unknown = web.get("search?q=+ZTF00test"), web.get("search?q=ZTF99none")
    assert (waiting.status_code, "It waits for more epochs" in waiting.text) == (200, True)
    assert (unknown.status_code, "known asteroid" in unknown.text) == (404, True)


@pytest.mark.parametrize("typed", ["10:00:00 +20:00:00", "150.0 + 20.0", "(150, 20)", "ZTF J100000.0+200000"])
def test_a_position_finds_what_is_within_the_radius(web, typed):
    assert cards(web.get("search", params={"q": typed})) == [*["ZTF00star"] * 3, "ZTF00gone"]
    assert "ZTF00gone" not in cards(web.get("search", params={"q": typed, "radius": 3}))


def test_a_filter_says_what_it_cannot_judge(web):
    assert re.search(r"Left out: \d tags with no magnitude", web.get("?max_mag=20").text)
    assert cards(response := web.get("?new=true")) == ["ZTF00new"]
    assert "no catalogue consulted" in response.text


def test_stored_epochs_fold_at_the_tags_period_or_any_other(web):
    page = web.get("object?id=ZTF00known").text
    assert ("Folded at 1.25 d" in page, page.count('class="model"'), page.count('class="lobe"')) == (True, 2, 2)
    rival = html.unescape(re.search(r'href="/(\S+)">rival 0.625000 d \(12%\)', page)[1])
    page = web.get(rival).text
    assert ("Folded at 0.625 d" in page, page.count('class="model"')) == (True, 1)


def test_a_stars_outbursts_and_spectra_are_shown_together(web):
    page = web.get("object?id=ZTF00star").text
    assert "7 seen, the highest at least 3.2 mag" in page
    assert "Spectra at this place" not in page
    assert web.get("object?id=sdss:1").text.partition("Spectra at this place")[2].count('class="spectrum"') == 2


def test_tags_of_the_first_release_are_shown(install):
    site, samples = install(), sorted((Path(__file__).parents[2] / "releases/0.1.0").glob("*_tag.*"))
    for path in samples:
        site.send([path.read_bytes()], site.config.topics[path.stem.removesuffix("_tag")])
    with serving(site.config, "127.0.0.1", 0) as address, client(address) as web:
        wait_for(lambda: "Tags as of" in web.get("").text)
        names = cards(web.get(""))
        assert len(names) == 3
        pages = "".join(web.get("object", params={"id": name}).raise_for_status().text for name in names)
        assert all(words in pages for words in ("not recorded", "mix detections and limits", 'class="spectrum"'))
        assert "None" not in pages
        assert Table.read(web.get("tags.csv").text, format="csv")


@pytest.mark.parametrize(("ending", "table_format"), [("csv", "ascii.csv"), ("vot", "votable")])
def test_any_view_downloads_with_one_row_an_object(web, tmp_path, ending, table_format):
    def download(path):
        link = re.search(rf'href="/(tags.{ending}[^"]*)"', web.get(path).text)[1]
        (file := tmp_path / "list").write_bytes(web.get(html.unescape(link)).raise_for_status().content)
        return Table.read(file, format=table_format)

    assert download("?new=true&label=detached&max_mag=16")["object_id"].tolist() == ["ZTF00new"]
    assert download("search?q=150+20")["object_id"].tolist() == ["ZTF00star", "ZTF00gone"]
    everything = download("")
    (row,) = everything[everything["spectrum_id"] == "lamost:dr7:1"]
    assert tuple(row["object_id", "label", "state"]) == ("ZTF00star", "detached", "emission")
    for view in ("?min_dec=19&max_dec=21", "object?id=ZTF00star"):
        (row,) = download(view)
        assert tuple(row["label", "revision", "spectrum_id", "n_outbursts"]) == ("detached", 2, "lamost:dr7:1", 7)


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("?min_probability=nan", 400, "min_probability"),
        ("?sort=rowid", 400, "sort"),
        ("?page=99999999999999999999999", 400, "page"),
        ("?page=50", 200, "Previous"),
        ("search?q=400+10", 400, "is not a position"),
        ("search?q=12:60:51.2+-08:01:23", 400, "is not a position"),
        ("search?q=J12475.2-080123", 404, "not understood as one"),
        ("?min_period=3&max_period=2", 400, "the lower bound comes first"),
        ("?label=dwarf", 400, "labels"),
        ("object?id=ZTF00star&fold=0", 400, "fold"),
        ("tags.csv?id=nope", 404, "no tag of nope"),
        ("tags.csv?min_dec=91", 400, "dec_deg"),
        ("search?q=150+20&radius=-1", 400, "radius"),
        ("search?q=" + "9" * 400, 400, "300 characters"),
        ("object", 404, "Nothing is stored"),
        ("object?id=ZTF00star%00x%ff", 404, "Nothing is stored"),
        ("?_scheme=x&endpoint=y", 200, "ZTF00star"),
        ("static/..%2Fpages.py", 404, "Not Found"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_address_gets_a_page_that_names_the_cause(web, path, status, words):
    response = web.get(path)
    assert (response.status_code, words in response.text) == (status, True)
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_it_is_read_only_and_answers_only_to_its_own_names(web):
    assert {web.request(method, "").status_code for method in ("POST", "PUT", "DELETE")} == {405}
    for host in ("localhost:80", "LOCALHOST", "[::1]:8642", "[::1]"):
        assert web.get("", headers={"Host": host}).status_code == 200
    for host in ("other.example", "localhost.example:80", "127.0.0.1.example", "localhost:80@other.example"):
        response = web.get("", headers={"Host": host})
        assert (response.status_code, "ZTF" in response.text) == (421, False)


def test_health_is_not_green_without_a_worker(web, sky, redis_server):
    sky.send([ztf_message()] * 2)
    page = wait_for(lambda: "<td>ztf</td><td>2</td>" in (text := web.get("health").text) and text)
    assert all(words in page for words in ("No worker", "usable detections", "are not tags: 1"))
    assert not any(words in page for words in ("notice good", "about", redis_server.password))


def test_a_hung_redis_is_asked_once_and_then_left_alone(install, monkeypatch):
    monkeypatch.setattr("rochelobe.broker.web.watching._REDIS_REST_S", 600)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        site = install(redis={"url": f"redis://127.0.0.1:{silent.getsockname()[1]}"})
        with serving(site.config, "127.0.0.1", 0) as address, client(address) as web:
            assert [web.get(f"object?id={name}").status_code for name in "abc"] == [503] * 3
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_the_page_stops_cleanly_if_its_loop_was_woken_just_before(install, monkeypatch):
    wake = trigger._physical_pull
    monkeypatch.setattr(trigger, "_physical_pull", lambda self: (wake(self), time.sleep(0.2), wake(self)))
    with serving(install().config, "127.0.0.1", 0) as address:
        port = urlsplit(address).port
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_tags_are_shown_without_redis_and_under_an_allowed_name(install):
    site = install(redis={"url": f"redis://:secret@127.0.0.1:{free_port()}"})
    publish(site, star())
    with serving(site.config, "127.0.0.1", 0, ["Tags.example"]) as address, client(address) as web:
        web.headers["Host"] = "tags.example"
        page = wait_for(lambda: "Next eclipses" in (text := web.get("object?id=ZTF00star").text) and text)
        assert ("cannot be read. Redis" in page, "secret" in page) == (True, False)
        assert web.get("object?id=other").status_code == 503
        page = wait_for(lambda: "Cannot reach Redis" in (text := web.get("health").text) and text)
        assert (page.count("Unknown"), "None" in page) == (2, False)


def test_the_page_says_that_topics_are_missing_and_waits_for_them(sky):
    config = sky.config.model_copy(update={"namespace": f"{sky.namespace}later"})
    with serving(config, "127.0.0.1", 0) as address, client(address) as web:
        wait_for(lambda: "has a worker run under this namespace?" in web.get("").text)
        sky.create_topic(config.topics.morphology)
        publish(sky, star(), topic=config.topics.morphology)
        wait_for(lambda: cards(web.get("")) == ["ZTF00star"])
        assert "cannot be read" not in web.get("").text


def test_a_port_in_use_is_named(web, sky):
    with pytest.raises(RochelobeError, match="already in use"), serving(sky.config, "127.0.0.1", web.base_url.port):
        pytest.fail("it was not refused")


def test_serve_listens_on_loopback_without_tensorflow_until_it_is_stopped(sky):
    with sky.start("serve", "--port", 0, stderr=subprocess.PIPE) as process:
        try:
            with client(served_address(process)[0]) as web:
                assert "It waits for more epochs" in web.get("object?id=ZTF00test").text
            server = psutil.Process(process.pid)
            assert [c.laddr.ip for c in server.net_connections() if c.status == "LISTEN"] == ["127.0.0.1"]
            assert not any("tensorflow" in region.path for region in server.memory_maps())
        finally:
            process.terminate()
        assert process.stderr.read().count("Traceback") == 0
    assert process.returncode == 0
