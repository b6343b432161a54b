"""What release 0.1.0 wrote, from simulated stars, and the names that its manual gave. The samples never change."""

import json
import pkgutil
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import typer

from rochelobe.broker.archives.replay_progress import ReplayProgress
from rochelobe.broker.cli import app
from rochelobe.broker.config import Config, Filter
from rochelobe.broker.kafka.subscription import read_tags
from rochelobe.broker.stream.rescore import rescore
from rochelobe.models.card import CARD_FILE, read_card
from rochelobe.models.simulation.alerts import encode_ztf_alert
from rochelobe.schemas.spectrum_alert import encode_spectrum
from tests.support.alerts import read_one, simulated_spectrum, ztf_row
from tests.support.releases import meaning_of, restore
from tests.test_docs_reference import keys_and_defaults

SAMPLES = Path(__file__).with_name("0.1.0")
NAMES = json.loads((SAMPLES / "names.json").read_text())
MEANING = json.loads((SAMPLES / "redis_meaning.json").read_text())
PENDING_STAR = "SIM3-00001"


@pytest.fixture
def restored(site):
    restore(site, SAMPLES)
    site.configure(filters=[{"name": "all"}])
    site.create_topic(site.config.filter_topics["all"])
    return site


def test_its_redis_state_opens_whole(restored):
    assert {name: meaning_of(entry) for name, entry in restored.entries().items()} == MEANING


def test_its_pending_tag_is_delivered_and_revisions_go_on(restored):
    (pending,) = restored.entries()[PENDING_STAR].pending_tags.values()
    with restored.worker() as worker:
        restored.feed(worker, [encode_ztf_alert({"objectId": PENDING_STAR, "candid": 1, "candidate": ztf_row()})])
    rescore(restored.config, every_star=True)
    for topic in (restored.config.topics.morphology, restored.config.filter_topics["all"]):
        assert pending in [message.value() for message in restored.messages(topic)]
    later = [tag for tag in restored.tags() if (tag["object_id"], tag["revision"]) != (PENDING_STAR, 1)]
    assert all(tag["revision"] > MEANING[tag["object_id"]]["revision"] for tag in later)


def test_its_sky_index_still_pairs_a_star_with_a_new_spectrum(restored):
    spectrum = replace(simulated_spectrum("cv"), spectrum_id="second", ra_deg=0.0002, dec_deg=20.0)
    with restored.worker() as worker:
        restored.feed(worker, [encode_spectrum(spectrum)], restored.config.topics.spectra)
    assert ("nova", "second") in {(tag["object_id"], tag["spectrum_id"]) for tag in restored.tags("eclipsing_cv")}


@pytest.mark.parametrize("kind", ["morphology", "cv", "eclipsing_cv"])
def test_its_tags_are_read_in_both_formats(site, kind):
    values = [(SAMPLES / f"{kind}_tag.{ending}").read_bytes() for ending in ("avro", "json")]
    site.send(values, topic := getattr(site.config.topics, kind))
    tags = [tag for tag, _ in read_tags(site.messages(topic), lambda _, reason: pytest.fail(reason))]
    written = json.loads(values[1])
    assert [(tag["tag_id"], tag["label"]) for tag in tags] == 2 * [(written["tag_id"], written["label"])]
    assert all(tag.keys() >= written.keys() for tag in tags)


def test_its_spectrum_alert_is_read():
    spectrum = read_one((SAMPLES / "spectrum_alert.avro").read_bytes())
    assert (spectrum.spectrum_id, spectrum.survey, spectrum.dec_deg) == ("on", "simulated", 20)
    assert spectrum.wavelength_angstrom[[0, -1]] == pytest.approx([3699.99, 9099.13], abs=0.01)
    assert np.isfinite(spectrum.flux).sum() > 3000


def test_its_replay_progress_is_kept(tmp_path):
    path = Path(shutil.copy(SAMPLES / "replay.sqlite", tmp_path))
    with closing(ReplayProgress(path, "cluster/rochelobe/")) as progress:
        assert "/archive/night.tar.gz\x001024\x001700000000000000000" in progress
        assert "/archive/other.tar.gz" not in progress


@pytest.mark.parametrize("kind", ["morphology", "cv"])
def test_its_model_cards_are_read(tmp_path, kind):
    shutil.copy(SAMPLES / f"{kind}_card.json", tmp_path / CARD_FILE)
    written = json.loads((tmp_path / CARD_FILE).read_text())
    assert read_card(tmp_path, kind).model_dump(include=set(written)) == written


@pytest.mark.parametrize(("words", "options"), NAMES["commands"].items())
def test_its_commands_keep_their_options(words, options):
    command = typer.main.get_command(app)
    for word in words.split():
        command = command.commands[word]
    assert {option for known in command.params for option in (*known.opts, *known.secondary_opts)} >= set(options)


def test_its_config_keys_remain():
    assert dict(keys_and_defaults(Config)).keys() >= set(NAMES["config_keys"])
    assert Filter.model_fields.keys() >= set(NAMES["filter_keys"])


@pytest.mark.parametrize("name", NAMES["imports"])
def test_its_import_paths_remain(name):
    if ".hosts." in name:
        pytest.importorskip("antares_devkit" if "antares" in name else "ampel")
    assert pkgutil.resolve_name(name) is not None


@pytest.mark.parametrize("page", sorted(SAMPLES.glob("*_examples.txt")), ids=lambda path: path.stem)
def test_its_python_examples_run(page):
    exec(compile(page.read_text(), page, "exec"), {"__name__": "example"})
