"""A hint at a candidate's kind, by rules that a person can check against its spectrum."""

from collections.abc import Mapping
from typing import Literal

from rochelobe.models.cv.spectra.lines import Line, shape_km_s

MAGNETIC_HELIUM_RATIO = 0.4  # with a strong H-beta, which a nova-like with He II lacks
MAGNETIC_H_BETA_ANGSTROM = -15
DISC_HELIUM_RATIO = 0.2
CYCLOTRON_HUMPS = {"amplitude": 0.06, "amplitude over noise": 1, "share": 0.35}
BLUE_SLOPE = -0.4
WEAK_H_ALPHA_ANGSTROM = -10  # an outburst's. Stronger over troughs, it is a faint disc's around a white dwarf
WEAK_H_ALPHA_HEIGHT = 0.45
DILUTED_H_ALPHA_ANGSTROM = -45
DONOR_METAL_DEPTH = 0.07
DISC_WIDTH_KM_S = 800
SURE_SIGMAS = 5


def helium_ii_over_h_beta(lines: Mapping[str, Line]) -> float | None:
    """In equivalent width, if both are in emission."""
    helium, beta = lines.get("He II 4686"), lines.get("H-beta")
    if not (helium and beta and helium.is_in_emission and beta.is_in_emission):
        return None
    return round(helium.equivalent_width_angstrom / beta.equivalent_width_angstrom, 2)


def kind_hint(
    lines: Mapping[str, Line], features: Mapping[str, float], is_resolved: bool
) -> Literal["disc", "magnetic", "outburst", "donor_dominated"] | None:
    """None if no rule holds."""
    if not (alpha := lines.get("H-alpha")):
        return None
    is_diluted = alpha.equivalent_width_angstrom > DILUTED_H_ALPHA_ANGSTROM
    has_humps = is_diluted and all(features[f"cyclotron: {name}"] > least for name, least in CYCLOTRON_HUMPS.items())
    has_donor = (
        is_diluted
        and features["metal lines: matched 300"] < -DONOR_METAL_DEPTH
        and features["metal lines: matched 300 sigmas"] < -SURE_SIGMAS
    )
    is_opaque_disc = (
        features["blue Balmer series: matched 2800 sigmas"] < -SURE_SIGMAS
        and features["continuum: term 1"] < BLUE_SLOPE
        and features["H-alpha: matched 1700"] < WEAK_H_ALPHA_HEIGHT
        and alpha.equivalent_width_angstrom > WEAK_H_ALPHA_ANGSTROM
    )
    if is_opaque_disc and not (has_humps or has_donor):
        return "outburst"
    if not is_resolved:
        return None
    helium_ratio = helium_ii_over_h_beta(lines) or 0
    if helium_ratio > MAGNETIC_HELIUM_RATIO and lines["H-beta"].equivalent_width_angstrom < MAGNETIC_H_BETA_ANGSTROM:
        return "magnetic"
    if has_donor and not has_humps:
        return "donor_dominated"
    width_km_s, peak_separation_km_s = shape_km_s(alpha) if alpha.is_in_emission else (None, None)
    is_broad = (width_km_s or 0) > DISC_WIDTH_KM_S
    if has_humps:
        return None if is_broad else "magnetic"
    return "disc" if peak_separation_km_s or (is_broad and helium_ratio < DISC_HELIUM_RATIO) else None
