"""A verdict or tag in words, the same at a terminal and on the web page."""

import math
from collections.abc import Mapping
from typing import Any

from rochelobe.broker.display.ephemeris import Eclipse, utc_of
from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.tag_kinds import LABELS_IN_WORDS

Fields = Mapping[str, Any]

_DECIMALS_WITHOUT_ERROR, _MOST_DECIMALS = 6, 10
_DURATIONS_S = {"d": DAY_S, "h": 3600, "min": 60}


def label_in_words(label: str) -> str:
    return LABELS_IN_WORDS.get(label, label.replace("_", " "))


def facts(fields: Fields) -> dict[str, str]:
    """What is known, by heading."""
    chances = sorted(fields.get("probabilities", {}).items(), key=lambda item: -item[1])
    known = {
        "Probabilities": ", ".join(f"{label_in_words(label)} {chance:.2f}" for label, chance in chances),
        "Position": position(fields),
        **_orbit(fields),
        "State": fields.get("state"),
        "Signal to noise": _shown(fields, "{signal_to_noise:.1f} a pixel"),
        "Observed": _shown(fields, "MJD {mjd:.3f}"),
        "Separation": _shown(fields, "{separation_arcsec:.2f} arcsec between star and spectrum"),
        "Survey": fields.get("survey"),
        "Model": fields.get("model_version"),
    }
    return {heading: text for heading, text in known.items() if text}


def _orbit(fields: Fields) -> dict[str, str | None]:
    period, minimum = fields.get("period_days"), fields.get("primary_minimum_jd")
    first, last = fields.get("first_epoch_jd"), fields.get("last_epoch_jd")
    system = fields.get("time_system") or "BJD_TDB"
    return {
        "Period": period and f"{_with_error(period, fields.get('period_err_days'))} d",
        "Rival periods": ", ".join(f"{rival:.6f} d" for rival in fields.get("rival_periods_days", [])),
        "Primary minimum": minimum and f"{_with_error(minimum, fields.get('primary_minimum_err_days'))} {system}",
        "Primary depth": _shown(fields, "{primary_depth_mag:.3f} mag"),
        "Secondary depth": _shown(fields, "{secondary_depth_mag:.3f} mag"),
        "Secondary phase": _shown(fields, "{secondary_phase:.3f}"),
        "Maxima differ by": _shown(fields, "{maxima_difference_mag:.3f} mag"),
        "Median brightness": _shown(fields, "{median_mag:.2f} mag"),
        "Phase coverage": _shown(fields, "{phase_coverage:.0%}"),
        "Epochs": first and _shown(fields, "{n_detections:,} detections and {n_limits:,} limits"),
        "Span": first and last and f"{_date(first)} to {_date(last)}",
    }


def position(fields: Fields) -> str | None:
    return _shown(fields, "{ra_deg:.5f} {dec_deg:+.5f}")


def eclipse_error(eclipse: Eclipse) -> str:
    if eclipse.error_days is None:
        return "unknown"
    error_s = eclipse.error_days * DAY_S
    unit, size_s = next((item for item in _DURATIONS_S.items() if error_s >= 2 * item[1]), ("s", 1))
    return f"± {math.ceil(error_s / size_s)} {unit}" + (", too uncertain to plan on" if eclipse.is_lost else "")


def _shown(fields: Fields, template: str) -> str | None:
    """None if a field that the template needs is unknown."""
    try:
        return template.format_map({name: value for name, value in fields.items() if value is not None})
    except KeyError:
        return None


def _with_error(value: float, error: float | None) -> str:
    if not (error and 0 < error < math.inf):
        return f"{value:.{_DECIMALS_WITHOUT_ERROR}f}"
    decimals = min(max(1 - math.floor(math.log10(error)), 0), _MOST_DECIMALS)
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def _date(jd: float) -> str:
    try:
        return f"{utc_of(jd):%Y-%m-%d}"
    except OverflowError:  # a user's table may count its days from anywhere
        return f"JD {jd:.1f}"
