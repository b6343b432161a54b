import json
from pathlib import Path

import pytest

from rochelobe.broker.display.wording import facts, geometry_facts, line_in_words
from tests.support.exhibits import KNOWN, dwarf_nova, measured_star
from tests.support.tags import spectrum, star, tag


def test_each_measurement_of_a_binary_has_its_words():
    fields = tag(measured_star(known=[KNOWN]))
    expected = {
        "Catalogues": "known as V1 Tst in vsx, EA, 0.4 arcsec away, period 2.5 d, which disagrees with ours",
        "Period": "1.2500000 ± 0.0000020 d, 87% likely to be the orbit itself",
        "Rival periods": "0.625000 d (12%)",
        "Period change": "-0.210 ± 0.030 s a year",
        "Primary eclipse": "0.468 ± 0.012 mag deep, lasting 2.4 h",
        "Depth by band": "g 0.50 mag, r 0.44 mag",
        "Secondary eclipse": "0.300 mag deep, lasting 72.0 min, at phase 0.500",
        "Totality": "partial",
        "Minima": "too alike to tell apart: the primary may be the other",
        "Rows left out": "3, as flagged, blank or not valid",
    }
    assert facts(fields).items() >= expected.items()
    assert geometry_facts(fields)["Inclination (deg)"] == "86.0 (68%: 84.5 to 87.5)"
    assert "Mass ratio" not in geometry_facts(fields)


def test_only_a_star_that_was_looked_up_is_called_new():
    assert facts(tag(star(known=[])))["Catalogues"].startswith("new")
    assert not {"Catalogues", "Totality", "Minima", "Outbursts", "Quiescent level"} & facts(tag(star())).keys()


def test_outbursts_from_below_the_limit_have_a_least_height():
    expected = {
        "Outbursts": "7 seen, the highest at least 3.2 mag, about 41 d apart",
        "Quiescent level": "below the survey's limit",
        "Last outburst": "2025-01-15, on at the last epoch",
        "Epochs": "80 detections",
    }
    assert facts(tag(dwarf_nova())).items() >= expected.items()


def test_a_spectrum_has_its_kind_and_its_lines_their_widths():
    fields = tag(spectrum(kind_hint="donor_dominated", helium_ii_over_h_beta=0.6))
    assert (facts(fields)["Looks like"], facts(fields)["He II / H-beta"]) == ("donor-dominated", "0.60")
    line = fields["lines"][0] | {"equivalent_width_err_angstrom": 2.5, "width_km_s": 1500, "peak_separation_km_s": 900}
    assert line_in_words(line).endswith("-60.0 ± 2.5 Angstrom, 1500 km/s wide, peaks 900 km/s apart")


@pytest.mark.parametrize("kind", ["morphology", "cv", "eclipsing_cv"])
def test_a_tag_of_the_first_release_has_words(kind):
    fields = json.loads((Path(__file__).parents[2] / f"releases/0.1.0/{kind}_tag.json").read_bytes())
    assert "Position" in facts(fields)
    assert "None" not in " ".join([*facts(fields).values(), *map(line_in_words, fields.get("lines", []))])
