import os
import re
import signal
import subprocess
from contextlib import closing

import httpx
import psutil
import pytest
from selenium.webdriver.common.by import By

from rochelobe.broker.local_services import free_port
from rochelobe.broker.state.entries import Key
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream.judge import Judge
from rochelobe.broker.web.server import serving
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.spectrum_alert import encode_spectrum
from rochelobe.schemas.verdicts import LineEvidence
from tests.support.alerts import read_one, simulated_spectrum, ztf_message
from tests.support.browser import chromium, resize
from tests.support.installation import ROCHELOBE, rochelobe, wait_for
from tests.support.tags import pair, publish, spectrum, star

MARKUP = "<img src=x onerror=\"document.title='ran'\">/?&#'"
PATHS = ("", "object?id=ZTF00star", "object?id=lamost:dr7:1", "object?id=ZTF00test", "search?q=150+20", "health")


def client(address):
    return httpx.Client(base_url=address, follow_redirects=True, trust_env=False, timeout=60)


@pytest.fixture(scope="module")
def sky(install):
    site = install()
    publish(site, star(period_days=2.5))
    publish(site, star(secondary_phase=0.4), 2)
    publish(site, star("ZTF00gone", "not_eclipsing", ra_deg=150.001, fold=[], primary_minimum_jd=None), 2)
    publish(site, star("ZTF00gone", ra_deg=150.001))
    publish(site, spectrum())
    publish(site, pair())
    line = LineEvidence(name=MARKUP, wavelength_angstrom=5000, equivalent_width_angstrom=1, contribution=1)
    publish(site, spectrum(MARKUP, survey=MARKUP, state=MARKUP, lines=[line]), tag_format="json")
    site.send([b"junk"], site.config.topics.cv)
    with closing(Store(site.config)) as store:
        Judge(site.config, store).merge({Key("star", "ZTF", "ZTF00test"): [read_one(ztf_message()).history()]})
    return site


@pytest.fixture(scope="module")
def web(sky):
    with serving(sky.config, "127.0.0.1", 0) as address, client(address) as web:
        wait_for(lambda: "notice" not in web.get("").text.partition('id="reading"')[2])
        yield web


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def cards(response):
    return re.findall(r"<strong>(.*?)</strong>", response.text)


def test_a_withdrawn_tag_leaves_the_gallery_and_can_still_be_looked_up(web):
    assert "ZTF00gone" not in cards(web.get(""))
    assert cards(web.get("?label=detached&min_period=&sort=newest")) == ["ZTF00star"]
    assert "revision 2, which withdraws the tag" in (page := web.get("search?q=ztf00GONE").text)
    assert "Next eclipses" not in page
    assert cards(web.get("search?q=ZTF00")) == ["ZTF00gone", "ZTF00star", "ZTF00star"]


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


def test_a_position_finds_what_is_within_the_radius(web):
    assert cards(web.get("search", params={"q": "10:00:00 +20:00:00"})) == ["ZTF00star", "ZTF00star", "ZTF00gone"]
    assert "ZTF00gone" not in cards(web.get("search", params={"q": "150 20", "radius": 3}))


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("?min_probability=nan", 400, "min_probability"),
        ("?sort=rowid", 400, "sort"),
        ("?page=99999999999999999999999", 400, "page"),
        ("?page=50", 200, "Previous"),
        ("search?q=400+10", 400, "is not a position"),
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


def test_health_shows_lag_and_what_objects_wait_for(web, sky, redis_server):
    sky.send([ztf_message()] * 2)
    page = wait_for(lambda: "As of" in (text := web.get("health").text) and text)
    assert all(words in page for words in ("2 messages wait", "usable detections", "are not tags: 1"))
    assert redis_server.password not in page


def test_tags_are_shown_without_redis_and_under_an_allowed_name(install):
    site = install(redis={"url": f"redis://:secret@127.0.0.1:{free_port()}"})
    publish(site, star())
    with serving(site.config, "127.0.0.1", 0, ["Tags.example"]) as address, client(address) as web:
        web.headers["Host"] = "tags.example"
        page = wait_for(lambda: "Next eclipses" in (text := web.get("object?id=ZTF00star").text) and text)
        assert ("cannot be read. Redis" in page, "secret" in page) == (True, False)
        assert web.get("object?id=other").status_code == 503
        wait_for(lambda: "Cannot reach Redis" in web.get("health").text)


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


def texts(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )


def test_in_a_browser_pages_fit_a_phone_and_load_only_their_own_files(web, browser):
    resize(browser, 360, 740, mobile=True)
    for path in PATHS:
        browser.get(f"{web.base_url}{path}")
        assert browser.execute_script("return document.documentElement.scrollWidth") == 360, path
        loaded = browser.execute_script("return performance.getEntriesByType('resource').map(entry => entry.name)")
        assert loaded and all(name.startswith(str(web.base_url)) for name in loaded)
        assert browser.get_log("browser") == []


def test_in_a_browser_outside_text_stays_text(web, browser):
    browser.get(str(web.base_url))
    browser.find_element(By.PARTIAL_LINK_TEXT, "onerror").click()
    wait_for(lambda: texts(browser, "h1") == [MARKUP])
    assert texts(browser, "main img") == []
    assert MARKUP in texts(browser, "svg text")


def test_in_a_browser_the_forms_work_and_the_gallery_is_live(web, sky, browser):
    resize(browser, 1200, 800)
    browser.get(str(web.base_url))
    browser.find_element(By.NAME, "min_period").send_keys("100\n")
    wait_for(lambda: "No tag passes" in browser.page_source)
    browser.execute_script("window.wasNotReloaded = true")
    publish(sky, star("Late", period_days=200.0, dec_deg=-60.0))
    wait_for(lambda: texts(browser, ".card strong") == ["Late"])
    publish(sky, star("Late", "not_eclipsing", dec_deg=-60.0), 2)
    wait_for(lambda: texts(browser, ".card") == [])
    assert browser.execute_script("return window.wasNotReloaded")
    browser.find_element(By.NAME, "q").send_keys("ZTF00test\n")
    wait_for(lambda: texts(browser, "h2") == ["Why no tag is shown"])


def served_address(process):
    lines = []
    for line in process.stderr:
        if found := re.match(r"Serving the page at (\S+)", line):
            return found[1], "".join(lines)
        lines.append(line)
    pytest.fail("".join(lines))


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


def test_the_demo_serves_its_sky_and_a_config_for_other_commands(tmp_path):
    cv = simulated_spectrum("cv")
    (tmp_path / "cv.avro").write_bytes(encode_spectrum(cv))
    (tmp_path / "star.avro").write_bytes(ztf_message())
    command = [ROCHELOBE, "demo", "--serve", "--port", "0", *tmp_path.iterdir()]
    with subprocess.Popen(
        command, env=os.environ | {"TMPDIR": str(tmp_path)}, stderr=subprocess.PIPE, text=True
    ) as demo:
        try:
            address, said = served_address(demo)
            with client(address) as web:
                wait_for(lambda: cards(web.get("")) == [cv.spectrum_id])
            suggested = re.search(r"explain ZTF00test --config \S+", said)[0].split()
            assert "It waits for more epochs" in rochelobe(*suggested, "--no-plot").stdout
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    assert not list(tmp_path.glob("rochelobe*"))
