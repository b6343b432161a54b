from contextlib import closing

import pytest

from rochelobe.broker.state.entries import Key
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream.judge import Judge
from rochelobe.broker.web.server import serving
from rochelobe.schemas.tags import Cause, encode_tag
from rochelobe.schemas.verdicts import LineEvidence
from tests.support.alerts import read_one, ztf_message
from tests.support.exhibits import KNOWN, LONG_ID, MARKUP, dwarf_nova, measured_star
from tests.support.installation import wait_for
from tests.support.tags import pair, publish, spectrum, star
from tests.support.web import client


@pytest.fixture(scope="module")
def sky(install):
    site = install()
    publish(site, star(period_days=2.5))
    publish(site, star(secondary_phase=0.4), 2)
    gone = star("ZTF00gone", "not_eclipsing", ra_deg=150.001, fold=[], primary_minimum_jd=None)
    site.send([encode_tag(gone, 2, Cause(None, False, "withdrawal"), "avro")], site.config.topics.morphology)
    for verdict in (
        *(star("ZTF00gone", ra_deg=150.001), pair(), dwarf_nova("ZTF00star")),
        *(measured_star("ZTF00known", dec_deg=40.0, known=[KNOWN]), star("ZTF00new", dec_deg=50.0, known=[])),
        *(spectrum(), spectrum("sdss:1", dec_deg=5.0), spectrum(LONG_ID, dec_deg=5.0002)),
    ):
        publish(site, verdict)
    line = LineEvidence(name=MARKUP, wavelength_angstrom=5000, equivalent_width_angstrom=1, contribution=1)
    known = [KNOWN | {"name": MARKUP, "catalogue": MARKUP}]
    publish(site, spectrum(MARKUP, survey=MARKUP, state=MARKUP, lines=[line], known=known), tag_format="json")
    site.send([b"junk"], site.config.topics.cv)
    with closing(Store(site.config)) as store:
        for name in ("ZTF00test", "ZTF00known"):
            Judge(site.config, store).merge(
                {Key("star", "ZTF", name): [read_one(ztf_message(object_id=name)).history()]}
            )
    return site


@pytest.fixture(scope="module")
def web(sky):
    with serving(sky.config, "127.0.0.1", 0) as address, client(address) as web:
        wait_for(lambda: "Tags as of" in web.get("").text)
        yield web
