"""Files as messages for the worker's input topics."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rochelobe.broker.kafka.publisher import Outgoing
from rochelobe.schemas.alerts.messages import MAX_MESSAGE_BYTES
from rochelobe.schemas.archives import Member
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.files import Message, read_file
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.spectrum_alert import encode_spectrum
from rochelobe.schemas.verdicts import Unusable

FILE_HEADER = "rochelobe.file"  # a dead letter keeps it


@dataclass(frozen=True, slots=True)
class Encoded:
    name: str
    size_bytes: int
    messages: list[Outgoing] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)


def encode_files(alerts_topic: str, spectra_topic: str, members: Sequence[Member]) -> list[Encoded]:
    return [_encode_file(member, alerts_topic, spectra_topic) for member in members]


def spectrum_message(topic: str, spectrum: Spectrum) -> Outgoing:
    return Outgoing(topic, encode_spectrum(spectrum), spectrum.spectrum_id.encode())


def _encode_file(member: Member, alerts_topic: str, spectra_topic: str) -> Encoded:
    encoded = Encoded(member.name, member.size_bytes)
    file_name = member.name.rpartition("/")[2].encode(errors="replace")
    try:
        for item in read_file(member):
            if isinstance(item, Spectrum):
                encoded.messages.append(spectrum_message(spectra_topic, item))
            elif isinstance(item, Unusable):
                encoded.refusals.append(item.reason)
            elif not isinstance(item, Message):
                raise UnreadableError("a table of light curves holds no alerts: give it to `rochelobe classify`")
            elif len(item.value) > MAX_MESSAGE_BYTES:
                encoded.refusals.append(f"it holds a message over the limit of {MAX_MESSAGE_BYTES >> 20} MiB")
            else:
                encoded.messages.append(Outgoing(alerts_topic, item.value, item.key, [(FILE_HEADER, file_name)]))
    except UnreadableError as error:
        encoded.refusals.append(str(error))
    return encoded
