"""The worker's one TOML file."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError, model_validator

from rochelobe.filters.cross_match import MATCH_RADIUS_ARCSEC
from rochelobe.filters.tag_filters import Rule
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.history import MAX_EPOCHS
from rochelobe.schemas.tag_kinds import TAG_KINDS
from rochelobe.schemas.tags import TagFormat

# The delivery guarantee rests on these, so they are not the user's to set.
_RESERVED_KAFKA_SETTINGS = (
    *("enable.auto.commit", "auto.commit.enable", "enable.auto.offset.store", "auto.commit.interval.ms"),
    *("enable.idempotence", "acks", "request.required.acks", "delivery.report.only.error", "transactional.id"),
)
_OWN_SOURCE_NAMES = ("spectra", "backfill")
_NOT_PORTABLE = re.compile(r"\\[A-Za-z]|\(\?|\[:")  # librdkafka and Python would read these differently
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def _kafka_settings(table: Any) -> Any:
    """TOML reads an unquoted `sasl.password` as a nested table."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= _kafka_settings({f"{key}.{inner}": item for inner, item in value.items()})
        elif key in _RESERVED_KAFKA_SETTINGS:
            raise ValueError(f"{key} cannot be set: it would break the delivery guarantee")
        else:
            flat[key] = ",".join(map(str, value)) if isinstance(value, list) else value
    return flat


KafkaSettings = Annotated[dict[str, str | bool | int | float], BeforeValidator(_kafka_settings), Field(repr=False)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Stream(_Section):
    name: Name
    topics: list[Annotated[str, Field(min_length=1)]] = Field(min_length=1)
    kafka: KafkaSettings = {}
    backfill: bool = False

    @property
    def is_ours(self) -> bool:
        return self.name in _OWN_SOURCE_NAMES

    def matches(self, topic: str) -> bool:
        return any(re.match(wanted, topic) if wanted.startswith("^") else wanted == topic for wanted in self.topics)


class Filter(Rule):
    name: Name
    topic: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")] | None = None
    function: str | None = None


class RedisSettings(_Section):
    url: SecretStr = SecretStr("redis://localhost:6379")
    password: SecretStr | None = None
    cluster: bool = False
    managed: bool = False
    allow_data_loss: bool = False


class Output(_Section):
    format: TagFormat = "avro"
    create_topics: bool = True
    partitions: int = Field(default=12, ge=1)


class Models(_Section):
    morphology: Path | None = None
    cv: Path | None = None
    outbursts: Path | None = None


class Catalogues(_Section):
    files: list[Path] = []
    radius_arcsec: float = Field(default=MATCH_RADIUS_ARCSEC, gt=0, le=60)


class WorkerSettings(_Section):
    batch_size: int = Field(default=1000, ge=1, le=50_000)
    batch_wait_s: float = Field(default=0.1, ge=0, le=60)
    search_growth: float = Field(default=0.2, gt=0, le=10)
    max_epochs: int = Field(default=MAX_EPOCHS, ge=100, le=100_000)
    match_radius_arcsec: float = Field(default=3, gt=0, le=60)
    expiry_days: float = Field(default=730, gt=0, le=36_500)


class Monitoring(_Section):
    host: str = "127.0.0.1"
    port: int | None = Field(default=None, ge=1, le=65535)


_TOPICS = {
    **{kind.name: kind.topic for kind in TAG_KINDS.values()},
    "dead_letter": "dead_letter",
    "spectra": "spectra",
    "spectra_backfill": "spectra.backfill",
    "alerts_backfill": "alerts.backfill",
}


class Topics(dict[str, str]):
    """Our own topics by purpose, which also serves as an attribute."""

    def __getattr__(self, purpose: str) -> str:
        if purpose not in self:
            raise AttributeError(purpose)
        return self[purpose]

    @property
    def tags(self) -> list[str]:
        return [self[name] for name in TAG_KINDS]


class Config(_Section):
    namespace: Name = "rochelobe"
    rubin_schemas: str | None = Field(default=None, repr=False)
    kafka: KafkaSettings
    redis: RedisSettings = RedisSettings()
    streams: list[Stream] = []
    filters: list[Filter] = []
    output: Output = Output()
    models: Models = Models()
    catalogues: Catalogues = Catalogues()
    worker: WorkerSettings = WorkerSettings()
    monitoring: Monitoring = Monitoring()

    @property
    def topics(self) -> Topics:
        return Topics({purpose: f"{self.namespace}.{ending}" for purpose, ending in _TOPICS.items()})

    @property
    def filter_topics(self) -> dict[str, str]:
        return {chosen.name: chosen.topic or f"{self.namespace}.filter.{chosen.name}" for chosen in self.filters}

    @property
    def output_topics(self) -> list[str]:
        """Every topic of tags: each kind's, and then the filters'."""
        return [*self.topics.tags, *self.filter_topics.values()]

    @property
    def backfill_source(self) -> Stream:
        topics = [self.topics.spectra_backfill, self.topics.alerts_backfill]
        return self._connected(Stream(name="backfill", topics=topics, backfill=True))

    @property
    def dead_letter_source(self) -> Stream:
        """Its group's offsets say what has been re-driven."""
        return self._connected(Stream(name="dead_letter", topics=[self.topics.dead_letter]))

    @property
    def sources(self) -> list[Stream]:
        """The configured streams and our own input topics, each with its whole Kafka settings."""
        spectra = Stream(name="spectra", topics=[self.topics.spectra])
        return [*map(self._connected, [*self.streams, spectra]), self.backfill_source]

    def _connected(self, stream: Stream) -> Stream:
        # Another cluster inherits nothing, so that our password is never offered to it.
        inherited = {} if _names_a_cluster(stream.kafka) else self.kafka
        group = f"{inherited.get('group.id', self.namespace)}.{stream.name}"
        return stream.model_copy(update={"kafka": inherited | {"group.id": group} | stream.kafka})

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not _names_a_cluster(self.kafka):
            raise ValueError("[kafka] needs bootstrap.servers")
        own_topics = [*self.topics.values(), *self.filter_topics.values()]
        if len(set(own_topics)) < len(_TOPICS) + len(self.filters):
            raise ValueError("each filter needs a name and a topic of its own")
        if not self.catalogues.files and any(chosen.new is not None for chosen in self.filters):
            raise ValueError("a filter that asks whether a star is new needs files under [catalogues]")
        names = [*_OWN_SOURCE_NAMES, *(stream.name for stream in self.streams)]
        for stream in self.streams:
            if names.count(stream.name) > 1:
                raise ValueError(f"the stream name {stream.name} is taken")
            if _names_a_cluster(stream.kafka) and "group.id" not in stream.kafka:
                raise ValueError(
                    f"the stream {stream.name} needs a kafka.group.id that no other site uses on that cluster: "
                    "sites that share one each get only part of the alerts"
                )
            if any(topic.startswith("^") and _NOT_PORTABLE.search(topic) for topic in stream.topics):
                raise ValueError(
                    f"a topic pattern of the stream {stream.name} is not plain POSIX: for digits write [0-9]"
                )
            try:
                own = [topic for topic in own_topics if stream.matches(topic)]
            except re.error as error:
                raise ValueError(f"a topic pattern of the stream {stream.name} is not valid: {error}") from error
            if own:
                raise ValueError(
                    f"the stream {stream.name} would read {own[0]}, which is one of Rochelobe's own topics"
                )
        return self


def _names_a_cluster(settings: KafkaSettings) -> bool:
    return "bootstrap.servers" in settings or "metadata.broker.list" in settings


def load_config(path: Path) -> Config:
    try:
        config = Config.model_validate(_with_variables(tomllib.loads(path.read_text(encoding="utf-8-sig"))))
    except ValidationError as error:
        raise RochelobeError(f"{path}: {'; '.join(map(_explain, error.errors()))}") from None
    except UnicodeDecodeError:
        raise RochelobeError(f"{path}: save it as UTF-8, which TOML requires") from None
    except (OSError, ValueError) as error:
        raise RochelobeError(f"{path}: {error}") from None
    return _relative_to(path.parent, config)


def _with_variables(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _with_variables(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_with_variables(item) for item in node]
    return _VARIABLE.sub(_variable, node) if isinstance(node, str) else node


def _variable(found: re.Match[str]) -> str:
    if found[1] not in os.environ:
        raise ValueError(f"the environment variable {found[1]} is not set")
    return os.environ[found[1]]


def _explain(error: Any) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"{key} is not a known key"
    if error["type"] == "string_pattern_mismatch":
        return f"{key} must be a name that Kafka allows: unaccented letters, digits, dots, underscores and hyphens"
    return f"{key}: {error['msg']}".replace("Value error, ", "").removeprefix(": ")


def _relative_to(folder: Path, config: Config) -> Config:
    models = Models(**{kind: folder / path.expanduser() for kind, path in config.models if path})
    schemas = config.rubin_schemas
    if schemas and "://" not in schemas:
        schemas = str(folder / Path(schemas).expanduser())
    files = [folder / path.expanduser() for path in config.catalogues.files]
    catalogues = config.catalogues.model_copy(update={"files": files})
    return config.model_copy(update={"models": models, "catalogues": catalogues, "rubin_schemas": schemas})
