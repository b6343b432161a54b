from dataclasses import replace

import numpy as np

from rochelobe.schemas.spectrum_alert import encode_spectrum
from tests.support.alerts import simulated_spectrum
from tests.support.light_curves import CONTACT
from tests.support.streams import dwarf_nova_alert, random_mjd, star_alert


def test_a_dwarf_nova_is_tagged_and_revised_for_a_new_outburst_and_for_a_spectrum(install):
    site = install(filters=[{"name": "novae", "kinds": ["outburst"]}, {"name": "older"}])
    spectrum = replace(simulated_spectrum("cv"), ra_deg=150.0, dec_deg=20.0)
    with site.worker() as worker:
        past = np.append(random_mjd(200), 59625.3)
        site.feed(worker, [dwarf_nova_alert("nova", past), star_alert("binary", CONTACT, 0.37, past, ra_deg=10)])
        for mjd in (59630.3, 59640.3, 59641.3):
            site.feed(worker, [dwarf_nova_alert("nova", np.array([mjd, mjd + 0.05]))])
        site.feed(worker, [encode_spectrum(spectrum)], site.config.topics.spectra)
    tags = site.tags("outburst")
    assert {(tag["object_id"], tag["label"]) for tag in tags} == {("nova", "cv_candidate")}
    assert [(tag["revised_because"], tag["outbursts"]["is_in_outburst"], tag["has_cv_spectrum"]) for tag in tags] == [
        ("first_tag", False, False),
        ("outburst", True, False),
        ("spectrum", True, True),
    ]
    novae, older = ([message.key() for message in site.messages(t)] for t in site.config.filter_topics.values())
    assert (novae, b"nova" in older) == ([b"nova"] * 3, False)
    assert site.entries()["nova"].is_permanent
    assert not any(entry.pending_tags for entry in site.entries().values())
