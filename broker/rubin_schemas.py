"""Where Rubin's schemas come from: a schema registry or a folder. Their licence keeps them out of this package."""

import json
from functools import cache, partial
from pathlib import Path

import httpx
from fastavro.schema import SchemaParseException, load_schema, to_parsing_canonical_form

from rochelobe.broker.archives.sources import is_url
from rochelobe.broker.outage import OutageError
from rochelobe.schemas.alerts.messages import SchemaById
from rochelobe.schemas.errors import RochelobeError, UnreadableError

_REGISTRY_TIMEOUT_S = 10


@cache
def schema_source(location: str | None) -> SchemaById:
    """A look-up by schema id in the registry or folder at `location`."""
    if location is None:
        return _nowhere
    if is_url(location):
        try:
            return cache(partial(_from_registry, httpx.Client(base_url=location, timeout=_REGISTRY_TIMEOUT_S)))
        except httpx.InvalidURL:
            raise RochelobeError("rubin_schemas is not a valid URL; percent-encode a password in it") from None
    if not Path(location).is_dir():
        raise RochelobeError(f"rubin_schemas is neither a folder nor an http(s) URL: {location.rpartition('@')[2]}")
    return cache(partial(_from_folder, _alert_schema_files(Path(location))))


def _nowhere(schema_id: int) -> bytes:
    raise UnreadableError(
        f"it needs schema id {schema_id}: give Rubin's registry URL or schema folder as rubin_schemas (--rubin-schemas)"
    )


def _from_registry(registry: httpx.Client, schema_id: int) -> bytes:
    # The URL may hold a password, so neither it nor httpx's own messages are passed on.
    try:
        reply = registry.get(f"schemas/ids/{schema_id}", follow_redirects=True)
        if reply.is_success:
            return str(reply.json()["schema"]).encode()
        # A proxy's 404 page, or a mistyped URL, does not say that the schema is unknown.
        if reply.status_code == httpx.codes.NOT_FOUND and reply.json()["error_code"] == 40403:
            raise UnreadableError(f"the schema registry does not know schema id {schema_id}")
    except httpx.HTTPError as error:
        raise OutageError(f"the schema registry does not answer ({type(error).__name__})") from None
    except (ValueError, LookupError, TypeError):
        pass
    raise OutageError(f"the schema registry answers HTTP {reply.status_code} with no schema")


def _alert_schema_files(folder: Path) -> dict[str, Path]:
    """By full name, such as lsst.v11_1.alert."""
    files = {}
    for path in sorted(folder.rglob("*.avsc")):
        try:
            schema = json.loads(path.read_bytes())
            files[".".join(filter(None, [schema.get("namespace"), schema["name"]]))] = path
        except (OSError, ValueError, LookupError, AttributeError) as error:
            raise RochelobeError(f"{path} is not an Avro record schema: {error}") from error
    return files


def _from_folder(files: dict[str, Path], schema_id: int) -> bytes:
    name = "lsst.v{}_{}.alert".format(*divmod(schema_id, 100))
    if name not in files:
        raise UnreadableError(f"schema id {schema_id} ({name}) is not in the schema folder")
    try:
        return to_parsing_canonical_form(load_schema(str(files[name]))).encode()
    except (SchemaParseException, ValueError) as error:
        raise UnreadableError(f"the schema in {files[name].name} is incomplete or not valid: {error}") from error
