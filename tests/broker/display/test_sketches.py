import re
from dataclasses import asdict
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.broker.display.physical import model_of
from rochelobe.broker.display.sketches import sketch
from rochelobe.broker.display.svg import HEIGHT, WIDTH
from rochelobe.schemas.verdicts import LineEvidence, MorphologyVerdict
from tests.support.exhibits import measured_star
from tests.support.tags import spectrum, star


def points(svg, name):
    path = ElementTree.fromstring(svg).find(f"{{*}}path[@class='{name}']")
    return np.array(re.findall(r"[ML](\S+) (-?[\d.]+)", path.get("d")), float)


def text_x(svg, words):
    return next(float(text.get("x")) for text in ElementTree.fromstring(svg).findall("{*}text") if text.text == words)


def test_the_deepest_point_of_a_fold_is_at_phase_zero():
    svg = sketch(asdict(star()))
    x, y = points(svg, "fold").T
    assert x[np.argmax(y)] == pytest.approx(text_x(svg, "phase 0"), abs=2)


def test_a_fold_keeps_limits_apart_and_is_scaled_to_the_measured_depth():
    svg = sketch(asdict(measured_star(primary_depth_mag=1.2)))
    (dots_x, dots_y), rings_x = points(svg, "fold").T, points(svg, "limits")[:, 0]
    assert (len(rings_x), set(rings_x) & set(dots_x)) == (12, set())
    assert points(svg, "errors")[:, 0].tolist() == dots_x.tolist()
    label = next(text for text in ElementTree.fromstring(svg).findall("{*}text") if text.text == "1.20")
    assert dots_y.max() < points(svg, "depths")[0, 1] == pytest.approx(float(label.get("y")), abs=4)


@pytest.mark.parametrize("level", [1, 1.08])
def test_the_model_passes_through_the_fold(level):
    fields = asdict(measured_star(fold=[level * flux for flux in star().fold]))
    svg = sketch(fields, model_of(fields))
    x, y = points(svg, "fold").T
    assert np.abs(np.interp(x, *points(svg, "model").T) - y).mean() < 0.04 * np.ptp(y)


def test_a_line_is_marked_where_the_spectrum_peaks():
    svg = sketch(asdict(spectrum()))
    x, y = points(svg, "spectrum").T
    assert x[np.argmin(y)] == pytest.approx(text_x(svg, "H\N{GREEK SMALL LETTER ALPHA}"), abs=1)


def test_a_gap_in_a_spectrum_is_not_bridged():
    svg = sketch({"binned_flux": [1, 2, None, 2, 1]})
    assert ElementTree.fromstring(svg).find("{*}path[@class='spectrum']").get("d").count("M") == 2


@given(st.lists(st.none() | st.floats(width=32), max_size=60), st.sampled_from(["fold", "binned_flux"]))
def test_any_values_stay_inside_the_picture(values, field):
    svg = sketch({field: values})
    assert bool(svg) == any(value is not None and np.isfinite(value) for value in values)
    if svg:
        drawn = points(svg, "fold" if field == "fold" else "spectrum")
        assert ((drawn >= 0) & (drawn <= [WIDTH, HEIGHT])).all()


def test_verdicts_draw_themselves_in_a_notebook_with_their_text_escaped():
    line = LineEvidence(name="<i>", wavelength_angstrom=5000, equivalent_width_angstrom=1, contribution=1)
    waiting = MorphologyVerdict(object_id="<i>", label="undecided", reason="a < b")
    assert sketch(asdict(star())) in star()._repr_html_()
    assert "detached (0.90), period 1.250000 d" in star()._repr_html_()
    assert "".join(ElementTree.fromstring(waiting._repr_html_()).itertext()) == "<i>: undecided, a < b"
    assert "".join(ElementTree.fromstring(spectrum("<i>", lines=[line])._repr_html_()).itertext()).count("<i>") == 2
