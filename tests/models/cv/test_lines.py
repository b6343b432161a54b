"""The measurements that a person vets a candidate by, against lines of known size."""

import numpy as np
import pytest

from rochelobe.models.cv.spectra.evidence import evidence
from rochelobe.models.cv.spectra.features import feature_table
from rochelobe.models.cv.spectra.kinds import helium_ii_over_h_beta, kind_hint
from rochelobe.models.cv.spectra.lines import measure_lines, shape_km_s
from rochelobe.models.cv.spectra.windows import prepare
from rochelobe.models.simulation.spectral_parts import sketched_star
from rochelobe.models.simulation.spectral_sources import CVS
from rochelobe.models.simulation.spectrographs import fibre_survey
from rochelobe.schemas.astro.spectral_grid import LINES_ANGSTROM
from rochelobe.schemas.astro.spectral_grid import WAVELENGTH_ANGSTROM as GRID


def emission(name, width_angstrom, fwhm_km_s, separation_km_s=0):
    velocity = (GRID / LINES_ANGSTROM[name] - 1) * 299792 - 100
    shape = sum(np.exp(-0.5 * ((velocity + side * separation_km_s / 2) * 2.355 / fwhm_km_s) ** 2) for side in (-1, 1))
    return width_angstrom * shape / np.trapezoid(shape, GRID)


def observed(lines, signal_to_noise, count=1, tilt=0):
    noise = np.random.default_rng(0).normal(0, 1 / signal_to_noise, (count, GRID.size))
    spectra = prepare((GRID / 5000) ** tilt * (1 + lines + noise), np.zeros(count, bool))
    return [measure_lines(spectra, row) for row in range(count)]


@pytest.mark.parametrize(("signal_to_noise", "tilt", "truth"), [(4, 0, 80), (15, -3, 40), (50, 2, -4)])
def test_equivalent_widths_miss_by_their_errors(signal_to_noise, tilt, truth):
    lines = emission("H-beta", truth, 1500) + emission("He I 4922", 5, 1200)
    found = [each["H-beta"] for each in observed(lines, signal_to_noise, 100, tilt)]
    pulls = np.array([(line.equivalent_width_angstrom + truth) / line.err_angstrom for line in found])
    assert abs(pulls.mean()) < 0.5
    assert pulls.std() == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("name", ["H-alpha", "H-beta"])
@pytest.mark.parametrize("fwhm_km_s", [2500, 3000, 4000])
def test_a_broad_line_keeps_its_wings(name, fwhm_km_s):
    found = [each[name] for each in observed(emission(name, 60, fwhm_km_s), 20, 30)]
    widths = [line.equivalent_width_angstrom for line in found]
    assert np.mean(widths) == pytest.approx(-60, rel=0.04)
    assert np.std(widths) == pytest.approx(np.mean([line.err_angstrom for line in found]), rel=0.5)


@pytest.mark.parametrize(("strength", "fwhm_km_s"), [(15, 350), (40, 1000), (60, 2200), (-15, 2500)])
def test_a_single_line_has_its_width_and_no_second_peak(strength, fwhm_km_s):
    found = [shape_km_s(each["H-alpha"]) for each in observed(emission("H-alpha", strength, fwhm_km_s), 20, 20)]
    assert np.median([width for width, _ in found]) == pytest.approx(fwhm_km_s, rel=0.08)
    assert {separation for _, separation in found} == {None}


@pytest.mark.parametrize("separation_km_s", [700, 1400])
def test_double_peaks_are_measured_unless_noise_hides_them(separation_km_s):
    line = emission("H-alpha", 40, 0.65 * separation_km_s, separation_km_s)
    assert shape_km_s(observed(line, 20)[0]["H-alpha"])[1] == pytest.approx(separation_km_s, rel=0.1)
    assert shape_km_s(observed(line / 8, 3)[0]["H-alpha"])[1] is None


def test_noise_has_no_width_and_no_helium_ratio():
    for lines in observed(emission("H-beta", 30, 1000), 10, 20):
        assert shape_km_s(lines["H-alpha"]) == (None, None)
        assert helium_ii_over_h_beta(lines) is None


def test_the_main_lines_are_shown_whatever_raised_the_score():
    flux = 1 + emission("H-alpha", 40, 1000) + emission("He II 4686", 18, 1000)
    spectra = prepare(flux + np.random.default_rng(0).normal(0, 0.05, (1, GRID.size)), np.zeros(1, bool))
    names, table = feature_table(spectra, "lines")
    shown = evidence(spectra, 0, True, dict(zip(names, table[0], strict=True)), {})["lines"]
    assert [line.name for line in shown] == ["H-alpha", "He II 4686"]


def test_helium_is_compared_with_h_beta():
    (lines,) = observed(emission("H-beta", 30, 1000) + emission("He II 4686", 18, 1000), 30)
    assert helium_ii_over_h_beta(lines) == pytest.approx(0.6, abs=0.03)


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        *[("faded_cv", "disc"), ("quiescent_cv", "disc"), ("outburst", "outburst")],
        *[("donor_dominated_cv", "donor_dominated"), ("cyclotron_polar", "magnetic")],
    ],
)
def test_a_hint_is_seldom_wrong(source, kind):
    rng = np.random.default_rng(0)
    fluxes = np.array([fibre_survey(CVS[source](sketched_star, rng), 25, rng) for _ in range(40)])
    spectra = prepare(fluxes, np.zeros(len(fluxes), bool))
    names, table = feature_table(spectra, "lines")
    hints = [
        kind_hint(measure_lines(spectra, row), dict(zip(names, table[row], strict=True)), True) for row in range(40)
    ]
    assert hints.count(kind) >= 16
    assert hints.count(kind) + hints.count(None) >= 34
