import json
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from astropy.io import votable
from astropy.table import Table
from confluent_kafka import Producer
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from rochelobe.broker.cli import app
from rochelobe.broker.cli.tail import parse_time
from rochelobe.broker.display.table_writers import WRITERS
from rochelobe.broker.display.tag_table import table_file
from rochelobe.broker.kafka.clients import observer
from rochelobe.broker.kafka.publisher import WITHDRAWN_HEADER
from rochelobe.broker.kafka.subscriber import read_topics
from rochelobe.broker.kafka.subscription import chosen
from rochelobe.broker.local_services import embedded_kafka
from rochelobe.filters.tag_filters import Rule
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.rows import is_withdrawn
from tests.support.tags import CAUSE, outburst, pair, publish, spectrum, star, tag

RUBIN_ID = "0170032882292621441"


def tail(site, *arguments):
    return CliRunner().invoke(app, ["tail", "--no-follow", "-c", str(site.path), *map(str, arguments)])


def shown(site, *arguments):
    result = tail(site, "--format", "jsonl", *arguments)
    assert result.exit_code == 0, result.output
    return sorted(
        (row["tag_id"].split("/")[2], row["revision"], is_withdrawn(row))
        for row in map(json.loads, result.stdout.splitlines())
    )


@pytest.fixture(scope="module")
def published(install):
    site = install(filters=[{"name": "mine", "labels": ["detached"]}])
    publish(site, star("a"))
    publish(site, star("a"))
    publish(site, star("a", "not_eclipsing"), 2)
    publish(site, star("b", "over_contact", 0.5), tag_format="json")
    publish(site, star("b", "over_contact", 0.95), 2)
    publish(site, spectrum("c"))
    publish(site, pair("d"))
    site.send([b"junk", b'{"tag_id": "cv//x/1"}', None], site.config.topics.cv)
    return site


def test_all_three_kinds_are_shown_once_and_junk_is_named(published):
    result = tail(published)
    assert [line.split()[0] for line in sorted(result.stdout.splitlines()[1:])] == list("aabbcd")
    assert "0.0 arcsec from lamost:dr7:1" in result.stdout
    assert result.stderr.count("not a tag") == 3


def test_a_filter_still_shows_the_withdrawal_of_what_it_showed(published):
    assert shown(published, "--label", "detached") == [("a", 1, False), ("a", 2, True)]
    assert shown(published, "--label", "over_contact", "--label", "cv_candidate", "--min-probability", 0.55) == [
        ("b", 2, False),
        ("c", 1, False),
    ]


def test_a_filters_topic_is_read_by_its_name_with_its_withdrawals(published):
    topic = published.config.filter_topics["mine"]

    publish(published, star("e"), topic=topic)
    publish(published, star("e"), 2, topic=topic, headers=[(WITHDRAWN_HEADER, b"true")])
    assert shown(published, "--topic", "mine") == [("e", 1, False), ("e", 2, True)]
    assert "WITHDRAWN" in tail(published, "--topic", topic).stdout
    assert "no topic other" in str(tail(published, "--topic", "other").exception)


@given(st.lists(st.sampled_from(["detached", "over_contact", "not_eclipsing"]), min_size=1, max_size=5), st.data())
def test_in_any_order_the_last_word_is_that_of_the_highest_revision(labels, data):
    tags = [tag(star(label=label), revision) for revision, label in enumerate(labels, 1)]
    passed = list(chosen(data.draw(st.permutations(tags * 2)), Rule(labels=["detached"])))
    assert bool(passed and not is_withdrawn(passed[-1])) == (labels[-1] == "detached")
    assert [t["revision"] for t in passed] == sorted({t["revision"] for t in passed})


def test_since_begins_at_a_time(site):
    for name, age_h in (("old", 30), ("recent", 5), ("new", 0)):
        publish(site, star(name), timestamp=round((time.time() - age_h * 3600) * 1000))
    assert [name for name, *_ in shown(site, "--since", "1d")] == ["new", "recent"]
    assert len(shown(site, "--since", "1960-01-01")) == 3
    assert shown(site, "--since", "2200-01-01") == []
    assert tail(site, "--since", "yesterday").exit_code == 2


def test_since_works_on_the_cluster_of_the_demo_too():
    with embedded_kafka() as cluster, observer(cluster) as consumer:
        producer = Producer(cluster | {"log_level": 0})
        for second in (1, 2, 3):
            producer.produce("tags", b"%d" % second, partition=0, timestamp=1000 * second)
        producer.flush()
        messages = read_topics(consumer, ["tags"], datetime.fromtimestamp(2, UTC), follow=False)
        assert [message.value() for message in messages] == [b"2", b"3"]


def test_a_follower_finds_a_topic_that_is_made_later(site, monkeypatch):
    monkeypatch.setattr("rochelobe.broker.kafka.subscriber._LOOK_FOR_PARTITIONS_S", 0.1)
    early, late = site.config.topics.cv, f"{site.namespace}.late"
    site.send([b"early"], early)
    with observer(site.config.kafka) as consumer:
        messages = read_topics(consumer, [early, late], "earliest", follow=True)
        assert next(messages).value() == b"early"
        site.create_topic(late)
        site.send([b"late"], late)
        assert next(messages).value() == b"late"


def test_a_time_is_utc_unless_it_says_otherwise():
    assert (
        parse_time("2026-03-01T20:00") == parse_time("2026-03-01 21:00+01:00") == datetime(2026, 3, 1, 20, tzinfo=UTC)
    )
    assert abs(datetime.now(UTC) - parse_time("1.5h") - timedelta(minutes=90)) < timedelta(minutes=1)


@pytest.mark.parametrize("suffix", [".vot", ".parquet", ".ecsv"])
def test_astropy_reads_back_ids_as_text_and_units(tmp_path, suffix):
    with table_file(tmp_path / f"tags{suffix}") as file:
        for fields in (
            tag(star(RUBIN_ID)),
            tag(star(RUBIN_ID, "over_contact"), 2),
            tag(spectrum('é, "1"')),
            tag(pair()),
        ):
            file.add(fields)
    table = Table.read(tmp_path / f"tags{suffix}")
    assert (table["object_id"][0], table["alert_id"][0], table["spectrum_id"][2]) == (
        RUBIN_ID,
        CAUSE.alert_id,
        'é, "1"',
    )
    assert [table[name].unit for name in ("ra_deg", "period_days", "median_mag")] == ["deg", "d", "mag"]
    assert table["is_current"].tolist() == [False, True, True, True]
    assert table["period_days"].tolist() == [1.25, 1.25, None, 1.25]
    assert table["n_detections"].tolist() == [80, 80, None, None]
    assert table["primary_minimum_jd"][0] == 2460250.25
    assert [path.name for path in tmp_path.iterdir()] == [f"tags{suffix}"]


@pytest.mark.parametrize("suffix", [".vot", ".parquet", ".ecsv", ".csv"])
def test_no_tags_make_an_empty_table(tmp_path, suffix):
    with table_file(tmp_path / f"tags{suffix}"):
        pass
    table = Table.read(tmp_path / f"tags{suffix}")
    assert (len(table), table.colnames[0]) == (0, "object_id")


@pytest.mark.parametrize("suffix", [".vot", ".ecsv"])
@given(st.lists(st.sampled_from(["#1", "<TR>&amp;", '"a" b', "Āé", "\N{GLOWING STAR}"]), min_size=1, max_size=7))
@settings(max_examples=8, deadline=None)
def test_every_cell_is_read_back_as_it_was(tmp_path_factory, suffix, names):
    path = tmp_path_factory.mktemp("tags") / f"tags{suffix}"
    with patch("rochelobe.broker.display.tag_table._ROWS_AT_ONCE", 3), table_file(path) as file:
        for revision, name in enumerate(names, 1):
            file.add(tag((star if revision % 3 else spectrum)(name, ra_deg=revision / 7), revision))
    assert cells(Table.read(path)) == cells(file.as_astropy())


def cells(table):
    """A VOTable does not tell empty text from none."""
    return {name: [None if cell == "" else cell for cell in table[name].tolist()] for name in table.colnames}


def test_a_votable_has_booleans_that_any_reader_knows(tmp_path):
    with table_file(path := tmp_path / "tags.vot") as file:
        file.add(tag(star()))
    assert votable.parse_single_table(path, verify="exception").get_field_by_id("is_current").datatype == "boolean"


def test_a_catalogue_that_is_cut_short_says_so(published, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "rochelobe.broker.display.flat_columns.probability", lambda _: signal.raise_signal(signal.SIGTERM)
    )
    assert "is not complete" in str(tail(published, "-o", tmp_path / "tags.csv").exception)
    assert len(Table.read(tmp_path / "tags.csv")) == 1


def test_a_table_that_a_failure_cuts_short_says_so(tmp_path, caplog):
    with suppress(KeyboardInterrupt), table_file(tmp_path / "tags.csv") as file:
        file.add(tag(star()))
        raise KeyboardInterrupt
    assert (len(Table.read(tmp_path / "tags.csv")), "is not complete" in caplog.text) == (1, True)


def test_a_csv_file_holds_no_formula(tmp_path):
    with table_file(tmp_path / "tags.CSV") as file:
        file.add(tag(star("=1+1", dec_deg=-5.0)))
    (row,) = Table.read(tmp_path / "tags.CSV", format="ascii.csv")
    assert (row["object_id"], row["dec_deg"]) == ("'=1+1", -5.0)


def test_a_file_that_cannot_be_written_is_refused_first_and_a_failure_keeps_the_old_one(published, tmp_path):
    for name, cause in (("tags.xlsx", "ends in .csv"), ("missing/tags.vot", "No such file")):
        with pytest.raises(RochelobeError, match=cause), table_file(tmp_path / name):
            pytest.fail("it was not refused")
    (kept := tmp_path / "tags.csv").write_text("yesterday")
    assert tail(published, "--topic", "other", "-o", kept).exit_code == 1
    assert kept.read_text() == "yesterday"


def test_the_file_is_whole_after_ctrl_c(site, tmp_path):
    publish(site, star(RUBIN_ID))
    site.send([b"junk"], site.config.topics.morphology, partition=0)
    with site.start("tail", "--from-start", "-o", tmp_path / "tags.vot", stderr=subprocess.PIPE) as process:
        assert any("not a tag" in line for line in process.stderr)  # so the tag before it has been read
        process.send_signal(signal.SIGINT)
        assert "Wrote 1 tags" in process.stderr.read()
    assert process.returncode == 0
    assert Table.read(tmp_path / "tags.vot")["object_id"].tolist() == [RUBIN_ID]


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("docs/subscribing.md", [["a", "withdrawn"], ["b", "detached"]]),
        ("README.md", [["a", "not_eclipsing"], ["a", "detached"], ["b", "detached"]]),
    ],
)
def test_the_subscribers_in_the_docs_run(site, page, expected):
    publish(site, star("a", "not_eclipsing"), 2)
    publish(site, star("a"))
    publish(site, star("b"))
    code = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / page).read_text(), re.S)[1]
    code = code.replace("localhost:9092", site.config.kafka["bootstrap.servers"])
    code = code.replace("rochelobe.eb.morphology", site.config.topics.morphology).replace("my-group", site.namespace)
    with subprocess.Popen([sys.executable, "-u", "-c", code], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert [process.stdout.readline().split()[:2] for _ in expected] == expected
        finally:
            process.kill()


@pytest.mark.parametrize("suffix", [".vot", ".parquet", ".ecsv"])
def test_the_fields_that_have_parts_are_flat_columns_with_units(tmp_path, suffix):
    near = {"catalogue": "a", "name": "V1\x1b", "type": "EA", "period_days": None, "separation_arcsec": 0.5}
    known = [near | {"period_agrees": None}, near | {"name": "V2", "period_days": 2.5, "period_agrees": False}]
    geometry = {"inclination_deg": {"value": 85.0, "low": 83.0, "high": 88.0}}
    with table_file(path := tmp_path / f"tags{suffix}") as file:
        for verdict in (star(known=known, geometry=geometry), outburst(known=[]), spectrum(), pair()):
            file.add(tag(verdict))
    table = Table.read(path)
    expected = {
        "kind": ["morphology", "outburst", "cv", "eclipsing_cv"],
        "is_new": [False, True, None, None],
        "known_as": ["V1\\x1b", None, None, None],
        "known_period_agrees": [False, None, None, None],
        "inclination_deg_low": [83, None, None, None],
        "n_outbursts": [None, 4, None, None],
        "line_equivalent_width_angstrom": [None, None, -60, None],
    }
    assert cells(table[list(expected)]) == expected
    measures = ("inclination_deg_low", "outburst_spacing_days", "line_width_km_s", "line_equivalent_width_angstrom")
    assert [table[name].unit for name in measures] == ["deg", "d", "km/s", "Angstrom"]


def test_a_subscriber_can_bring_a_catalogue_of_their_own(published, tmp_path):
    (path := tmp_path / "mine.csv").write_text("name,ra,dec\nV1,150,20\n")
    assert shown(published, "--new", "--catalogue", path) == [("c", 1, False)]
    assert "give --catalogue" in tail(published, "--new").stderr


def test_a_votable_spells_every_number_as_its_standard_does(tmp_path):
    values = [1e-7, -np.inf, np.inf, np.nan, 2460250.123456789]
    WRITERS[".vot"](Table({"x": values, "n": [2**62] * 5}), path := tmp_path / "t.vot")
    assert re.findall("<TR><TD>(.*?)<", path.read_text())[1:4] == ["-Inf", "+Inf", "NaN"]
    np.testing.assert_array_equal(Table.read(path)["x"].filled(np.nan), values)
    assert set(Table.read(path)["n"]) == {2**62}
