"""Tags as a subscriber takes them: checked, chosen, and with the highest revision winning."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from confluent_kafka import Message
from fastavro.validation import validate

from rochelobe.broker.kafka.publisher import WITHDRAWN_HEADER
from rochelobe.schemas.avro.container import MAGIC
from rochelobe.schemas.avro.writing import own_schema
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.rows import Row, is_withdrawn, kind_of, subject_of
from rochelobe.schemas.tag_kinds import TAG_KINDS
from rochelobe.schemas.tags import decode_tag

Tag = dict[str, Any]


def read_tag(message: Message) -> Tag:
    """With `withdrawn` added if the message says that the tag has left a filter's topic."""
    value = message.value() or b""
    tag = decode_tag(value)
    # Checking takes longer than decoding, and Avro's own schema has done it already.
    if kind_of(tag) not in TAG_KINDS or not (value.startswith(MAGIC) or _has_its_fields(tag)):
        raise UnreadableError("not a tag: its fields are not those of any kind that we publish")
    return tag | {"withdrawn": True} if WITHDRAWN_HEADER in dict(message.headers() or ()) else tag


def _has_its_fields(tag: Tag) -> bool:
    return bool(validate(tag, own_schema(f"{kind_of(tag)}_tag"), raise_errors=False))


def read_tags(messages: Iterable[Message], refuse: Callable[[str, str], None]) -> Iterator[tuple[Tag, int]]:
    """Each tag with the time at which it was published, in milliseconds since 1970."""
    for message in messages:
        try:
            yield read_tag(message), message.timestamp()[1]
        except UnreadableError as error:
            refuse(f"{message.topic()}, partition {message.partition()}, offset {message.offset()}", str(error))


def chosen(tags: Iterable[Row], wants: Callable[[Row], bool]) -> Iterator[Row]:
    """Wanted tags, less repeats and revisions already overtaken. One that was passed on is also taken back."""
    highest: dict[str, int] = {}
    standing: set[str] = set()
    for tag in tags:
        subject = subject_of(tag)
        if tag["revision"] <= highest.get(subject, 0):
            continue
        highest[subject] = tag["revision"]
        if not wants(tag):
            if subject not in standing:
                continue
            tag = {**tag, "withdrawn": True}
        (standing.discard if is_withdrawn(tag) else standing.add)(subject)
        yield tag
