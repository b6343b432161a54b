import pytest

from rochelobe.broker.config import load_config
from rochelobe.broker.kafka.publisher import Publisher
from rochelobe.schemas.errors import RochelobeError

HOME = '[kafka]\nbootstrap.servers = "127.0.0.1:1"\n'
STREAM = '[[streams]]\nname = "ztf"\ntopics = ["^ztf_.*_programid1$"]\n'


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "r.toml").write_text(text, encoding)
        return load_config(tmp_path / "r.toml")

    return load


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (HOME + "[worker]\nbatch_sise = 5", "worker.batch_sise is not a known key"),
        (HOME + STREAM + "backfil = true", "streams.0.backfil is not a known key"),
        (HOME + "[reddis]", "reddis is not a known key"),
        (HOME + "[worker]\nbatch_size = 0", "worker.batch_size"),
        (HOME + 'sasl.password = "${NOT_SET}"', "NOT_SET is not set"),
        (HOME + "enable.auto.commit = true", "enable.auto.commit cannot be set"),
        (HOME + STREAM * 2, "name ztf is taken"),
        (HOME + STREAM.replace("^ztf_.*_programid1$", "^.*"), "own topics"),
        (HOME + STREAM.replace("^ztf_", "^("), "pattern of the stream ztf"),
        (HOME + STREAM.replace('"^ztf_.*_programid1$"', r"'^ztf_\d+'"), "not plain POSIX"),
        (HOME + STREAM + 'kafka.bootstrap.servers = "survey:1"', "needs a kafka.group.id"),
        ('namespace = "étoile"\n' + HOME, "namespace must be a name that Kafka allows"),
        (HOME + '[[filters]]\nname = "fresh"\nnew = true', "needs files under"),
        ("[kafka]", "needs bootstrap.servers"),
        (HOME + "oops\n", "line 3"),
    ],
)
def test_a_mistake_is_named(load, text, complaint):
    with pytest.raises(RochelobeError, match=complaint):
        load(text)


def test_another_encoding_is_named(load):
    with pytest.raises(RochelobeError, match="save it as UTF-8"):
        load(HOME, "utf-16")


def test_a_misspelt_kafka_setting_is_named(load):
    with pytest.raises(RochelobeError, match=r"sasl\.pasword"):
        Publisher(load(HOME + 'sasl.pasword = "x"'))


def test_secrets_come_from_the_environment_and_stay_with_their_cluster(load, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2$")
    other = (
        '[[streams]]\nname = "other"\ntopics = ["a"]\nkafka."bootstrap.servers" = ["a:1", "b:1"]\nkafka.group.id = "us"'
    )
    config = load(HOME + 'sasl.password = "${SECRET}"\n[redis]\npassword = "${SECRET}"\n' + STREAM + other, "utf-8-sig")
    here, there, *_ = config.sources
    assert (here.kafka["sasl.password"], here.kafka["group.id"]) == ("hunter2$", "rochelobe.ztf")
    assert there.kafka == {"bootstrap.servers": "a:1,b:1", "group.id": "us"}
    assert "hunter2" not in repr(config)


def test_an_error_does_not_quote_the_value(load):
    with pytest.raises(RochelobeError) as raised:
        load(HOME + '[redis]\npasword = "hunter2"')
    assert "hunter2" not in str(raised.value)


def test_paths_are_relative_to_the_file(load, tmp_path):
    config = load('rubin_schemas = "lsst"\n' + HOME + '[models]\ncv = "mine"\n[catalogues]\nfiles = ["a"]')
    assert config.catalogues.files == [tmp_path / "a"]
    assert (config.models.cv, config.rubin_schemas) == (tmp_path / "mine", str(tmp_path / "lsst"))
