import pytest

from rochelobe.broker.archives.sources import Url
from rochelobe.broker.local_services import free_port
from rochelobe.broker.outage import OutageError
from rochelobe.broker.rubin_schemas import schema_source
from rochelobe.schemas.errors import RochelobeError, UnreadableError
from tests.support.alerts import known_schemas
from tests.support.web import Registry, web_server


def test_only_the_registrys_own_no_is_final():
    with web_server(registry := Registry()) as url:
        schemas = schema_source(url)
        assert schemas(1100) == known_schemas(1100)
        with pytest.raises(UnreadableError, match="does not know schema id 5"):
            schemas(5)
        with pytest.raises(OutageError, match="HTTP 404"):
            schema_source(f"{url}/mistyped")(1100)
        registry.is_down = True
        assert schemas(1100) == known_schemas(1100)
        with pytest.raises(OutageError, match="HTTP 503"):
            schemas(1101)


@pytest.mark.parametrize("url", ["https://user:hunter2/x@localhost", "htps://user:hunter2@localhost"])
def test_a_mistyped_url_does_not_show_the_password(url):
    with pytest.raises(RochelobeError) as raised:
        schema_source(url)
    assert "hunter2" not in str(raised.value) + Url(url.replace("htps", "https")).name


def test_an_outage_does_not_show_the_password():
    with pytest.raises(OutageError) as raised:
        schema_source(f"http://user:hunter2@127.0.0.1:{free_port()}")(1100)
    assert "hunter2" not in str(raised.value)
