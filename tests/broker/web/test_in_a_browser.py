import re

import pytest
from selenium.webdriver.common.by import By

from rochelobe.broker.web.server import serving
from rochelobe.schemas.tags import REASONS_IN_WORDS
from tests.support.browser import chromium, resize
from tests.support.exhibits import LONG_ID, MARKUP
from tests.support.installation import wait_for
from tests.support.tags import publish, star
from tests.support.web import client

PATHS = (
    *("", "?min_ra=1", "search?q=150+20", "health"),
    *(f"object?id={name}" for name in ("ZTF00star", "ZTF00known", "sdss:1", "ZTF00test")),
)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def texts(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )


def test_pages_fit_a_phone_and_load_only_their_own_files(web, browser):
    resize(browser, 360, 740, mobile=True)
    for path in PATHS:
        browser.get(f"{web.base_url}{path}")
        assert browser.execute_script("return document.documentElement.scrollWidth") == 360, path
        loaded = browser.execute_script("return performance.getEntriesByType('resource').map(entry => entry.name)")
        assert loaded and all(name.startswith(str(web.base_url)) for name in loaded)
        assert browser.get_log("browser") == []


def test_outside_text_stays_text(web, browser):
    browser.get(str(web.base_url))
    browser.find_element(By.PARTIAL_LINK_TEXT, "onerror").click()
    wait_for(lambda: texts(browser, "h1") == [MARKUP])
    assert texts(browser, "main img") == []
    assert MARKUP in texts(browser, "svg text")


def test_the_forms_keep_what_was_typed_and_the_gallery_is_live_under_focus(web, sky, browser):
    resize(browser, 1200, 800)
    browser.get(str(web.base_url))
    browser.find_element(By.NAME, "min_period").send_keys("100")
    browser.find_element(By.CSS_SELECTOR, "button[value=detached]").click()
    wait_for(lambda: "No tag passes" in browser.page_source)
    browser.find_element(By.NAME, "max_period").send_keys("300\n")
    wait_for(lambda: re.search("min_period=100&max_period=300.*label=detached", browser.current_url))
    browser.execute_script("window.wasNotReloaded = true")
    publish(sky, star("Late", period_days=200.0, dec_deg=-60.0))
    wait_for(lambda: texts(browser, ".card strong") == ["Late"])
    browser.execute_script("document.querySelector('.card').focus()")
    publish(sky, star("Later", period_days=200.0, dec_deg=-60.0))
    wait_for(lambda: texts(browser, ".card strong") == ["Later", "Late"])
    assert texts(browser, ":focus strong") == ["Late"]
    wait_for(lambda: texts(browser, "[aria-pressed=true]") == ["detached 2"])
    browser.execute_script("getSelection().selectAllChildren(document.querySelector('.card'))")
    for name in ("Late", "Later"):
        publish(sky, star(name, "not_eclipsing", dec_deg=-60.0), 2)
    wait_for(browser.find_element(By.ID, "paused").is_displayed)
    browser.execute_script("getSelection().removeAllRanges()")
    wait_for(lambda: texts(browser, ".card") == [])
    assert browser.execute_script("return window.wasNotReloaded")
    browser.find_element(By.NAME, "q").send_keys("ZTF00test\n")
    wait_for(lambda: texts(browser, "h2") == ["Why no tag is shown", "Stored epochs"])


def test_each_kind_of_star_says_what_it_is(web, browser):
    def headings(typed):
        browser.get(f"{web.base_url}search?q={typed}")
        return [" ".join(text.split()) for text in texts(browser, "h2")]

    assert headings("ZTF00new") == ["detached new revision 1"]
    assert headings("ZTF00known")[0] == "detached known, other period revision 1"
    assert any(text.startswith("known as V1 Tst in vsx") for text in texts(browser, "dd"))
    assert headings("ZTF00gone") == ["not eclipsing revision 2, which withdraws the tag"]
    assert texts(browser, ".why") == [REASONS_IN_WORDS["withdrawal"], "not recorded"]
    assert "eclipsing CV revision 1" in headings("ZTF00star")
    browser.find_element(By.LINK_TEXT, "lamost:dr7:1").click()
    wait_for(lambda: texts(browser, "h1") == ["lamost:dr7:1"])


def test_a_long_id_is_shown_whole(web, browser):
    browser.get(f"{web.base_url}search?q={LONG_ID[:9]}")
    name = browser.find_element(By.CSS_SELECTOR, ".card strong")
    assert (name.text, name.get_property("scrollWidth")) == (LONG_ID, name.get_property("clientWidth"))


def test_the_gallery_says_when_kafka_or_the_server_has_gone_and_recovers(apache_kafka, site, browser):
    def shown():
        return browser.find_element(By.TAG_NAME, "body").text

    with serving(site.config, "127.0.0.1", 0) as address:
        browser.get(address)
        wait_for(lambda: "Tags as of" in shown())
        with apache_kafka.frozen():
            assert "Tags as of" not in wait_for(lambda: "Not up to date" in (text := shown()) and text)
            with client(address) as web:
                assert web.get("tags.csv").status_code == 503
        publish(site, star("Back"))
        wait_for(lambda: "Back" in (text := shown()) and "Tags as of" in text and "Not up to date" not in text)
    assert "Tags as of" not in wait_for(lambda: "cannot be refreshed" in (text := shown()) and text)
