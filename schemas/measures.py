"""The parts of a verdict that have fields of their own. They are plain dictionaries, as in a decoded tag."""

from typing import TypedDict

GEOMETRY_NAMES = ("inclination_deg", "mass_ratio", "temperature_ratio", "radius_sum", "fillout", "e_cos_omega")


class Estimate(TypedDict):
    """A value with its 68% interval."""

    value: float
    low: float
    high: float


class Outbursts(TypedDict):
    quiescent_mag: float | None  # in the band with the most detections; None if it is below the survey's limit
    count: int
    amplitude_mag: float | None  # of the highest; a lower bound if the quiescent level is unknown
    spacing_days: float | None  # the median between those that were seen
    is_in_outburst: bool  # at the last epoch
    last_outburst_jd: float | None


class KnownStar(TypedDict):
    catalogue: str
    name: str | None
    type: str | None
    period_days: float | None
    separation_arcsec: float
    period_agrees: bool | None  # with ours; None unless both are known
