from dataclasses import replace

import pytest

from rochelobe.broker.config import Config
from rochelobe.broker.kafka.publisher import WITHDRAWN_HEADER
from rochelobe.broker.state.decisions import after_search
from rochelobe.broker.state.entries import Entry, Key
from rochelobe.broker.stream.tagging import Tagger
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.spectrum_alert import encode_spectrum
from rochelobe.schemas.tags import Cause, decode_tag
from rochelobe.schemas.verdicts import MorphologyVerdict
from tests.support.alerts import read_one, simulated_spectrum, ztf_message


@pytest.fixture
def users_package(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "def spoil(tag):\n    tag['probabilities'].clear()\n    raise KeyError('oops')\n"
        "def emission(tag):\n    return tag['state'] == 'emission'\n"
    )
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[rochelobe.filters]\nspoil = mine:spoil\nemission = mine:emission\n")
    monkeypatch.syspath_prepend(tmp_path)


def test_tags_and_withdrawals_reach_the_filters_that_chose_them_past_one_that_fails(install, users_package, caplog):
    filters = [
        {"name": "broken", "function": "spoil"},
        {"name": "likely", "min_probability": 0.001},
        {"name": "emission", "function": "emission"},
        {"name": "binaries", "function": "short_period_contact"},
    ]
    site, cv = install(filters=filters), simulated_spectrum("cv")
    with site.worker() as worker:
        site.feed(worker, [encode_spectrum(cv)])
        site.feed(worker, [encode_spectrum(replace(simulated_spectrum("star"), spectrum_id=cv.spectrum_id))])
    got = {
        name: [(decode_tag(message.value())["label"], message.headers()) for message in site.messages(topic)]
        for name, topic in site.config.filter_topics.items()
    }
    both = [("cv_candidate", None), ("not_cv", [(WITHDRAWN_HEADER, b"true")])]
    assert got == {"broken": [], "likely": both, "emission": both, "binaries": []}
    assert "KeyError('oops')" in caplog.text


def test_growing_into_a_filter_or_out_of_it_is_a_revision():
    tagger = Tagger(Config(kafka={"bootstrap.servers": "unused"}, filters=[{"name": "sure", "min_probability": 0.9}]))
    entry, history, routes = Entry(Key("star", "ZTF", "x"), {}), read_one(ztf_message()).history(), []
    for label, chance in [("detached", p) for p in (0.6, 0.7, 0.95, 0.99)] + [("undecided", 0), ("detached", 0.5)]:
        verdict = MorphologyVerdict(object_id="x", label=label, probabilities={label: chance})
        change = tagger.change(entry, after_search(entry.decision, history, verdict, False), verdict, Cause("1", False))
        entry = Entry(entry.key, entry.fields | change)
        routes.append(entry.decision.revision)
    assert routes == [1, 1, 2, 2, 2, 3]
    assert [list(entry.routes(revision).values()) for revision in (1, 2, 3)] == [[], [False], [True]]


def test_an_unknown_function_is_refused_at_start_up():
    with pytest.raises(RochelobeError, match="installed are confident_cv, eccentric_detached"):
        Tagger(Config(kafka={"bootstrap.servers": "unused"}, filters=[{"name": "x", "function": "typo"}]))
