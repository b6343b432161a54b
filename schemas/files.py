"""What a file holds, told from its content: alert messages, spectra or a table."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rochelobe.schemas.alerts.saved import saved_alerts
from rochelobe.schemas.archives import Member
from rochelobe.schemas.avro import container
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.spectra.errors import NoSpectrumError
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.spectrum_files import read_spectra
from rochelobe.schemas.verdicts import Unusable

# A Fink message is saved as two files, since its key is its schema.
_FINK_VALUE, _FINK_KEY = ".value.bin", ".key.json"
_FITS_MAGIC = b"SIMPLE"
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".json", ".zip", ".tbl", ".vot", ".xml")


@dataclass(frozen=True, slots=True)
class Message:
    """Alerts, still encoded as they were on the wire."""

    value: bytes
    key: bytes | None = None


def read_file(member: Member) -> Iterator[Message | Spectrum | LightCurve | Unusable]:
    if member.name.endswith(_FINK_KEY):
        return
    data = member.read()
    if not data:
        raise UnreadableError("the file is empty")
    if data.startswith(_FITS_MAGIC):
        yield from _read_fits(member.name, data)
    elif data.startswith(container.MAGIC):
        yield from map(Message, container.split_blocks(data))
    elif member.name.endswith(_FINK_VALUE):
        if isinstance(member.content, bytes):
            raise UnreadableError(
                f"a Fink message needs its {_FINK_KEY} file beside it on disk: unpack or download both"
            )
        key_path = Path(member.name.removesuffix(_FINK_VALUE) + _FINK_KEY)
        yield Message(data, Member(str(key_path), key_path).read())
    elif data[0] == 0:
        yield Message(data)
    elif (values := saved_alerts(data)) is not None:
        yield from map(Message, values)
    else:
        yield from _read_table_or_text_spectrum(member.name, data)


def _read_fits(name: str, data: bytes) -> Sequence[Spectrum | LightCurve | Unusable]:
    try:
        return read_spectra(name, data)
    except NoSpectrumError as no_spectrum:
        from rochelobe.schemas.tables.reading import read_table  # pandas takes longer to import than many files to read

        try:
            return read_table(name, data)
        except UnreadableError as no_table:
            raise UnreadableError(f"as a spectrum: {no_spectrum}. As a table: {no_table}") from None


def _read_table_or_text_spectrum(name: str, data: bytes) -> Sequence[Spectrum | LightCurve | Unusable]:
    from rochelobe.schemas.tables.headings import NoHeaderError
    from rochelobe.schemas.tables.reading import read_bare_columns, read_table

    try:
        return read_table(name, data)
    except NoHeaderError as no_table:
        try:
            return read_spectra(name, data)
        except UnreadableError as no_spectrum:
            with suppress(UnreadableError):
                return read_bare_columns(name, data)
            if name.lower().endswith(_TABLE_SUFFIXES) and b"wave" not in data[:4096].lower():
                raise no_table from None
            raise UnreadableError(f"as a spectrum: {no_spectrum}. As a table: {no_table}") from None
