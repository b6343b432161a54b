"""What the classifiers say of one object. A published tag is a verdict with the same field names, in an envelope.

Values are plain Python, with None and never NaN for what is unknown, so that they are valid JSON.
"""

from dataclasses import asdict, dataclass, field
from importlib.metadata import entry_points
from typing import Any, Literal

from rochelobe.schemas.light_curve import TimeSystem

MorphologyLabel = Literal["detached", "semi_detached", "over_contact", "not_eclipsing", "undecided"]
CvLabel = Literal["cv_candidate", "not_cv", "undecided"]


class _DrawsItself:
    __slots__ = ()

    def _repr_html_(self: Any) -> str:
        """What a notebook shows. Drawing belongs to a higher layer, which offers it as an entry point."""
        (draw,) = entry_points(group="rochelobe.notebook", name="html")
        return str(draw.load()(asdict(self)))


@dataclass(frozen=True, slots=True, kw_only=True)
class MorphologyVerdict(_DrawsItself):
    object_id: str
    label: MorphologyLabel
    reason: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    model_version: str | None = None
    survey: str | None = None
    ra_deg: float | None = None
    dec_deg: float | None = None
    time_system: TimeSystem | None = None
    n_detections: int = 0
    n_limits: int = 0
    first_epoch_jd: float | None = None
    last_epoch_jd: float | None = None
    period_days: float | None = None
    period_err_days: float | None = None
    rival_periods_days: list[float] = field(default_factory=list)
    primary_minimum_jd: float | None = None
    primary_minimum_err_days: float | None = None
    primary_depth_mag: float | None = None
    secondary_depth_mag: float | None = None
    secondary_phase: float | None = None  # 0.5 in a circular orbit; None if no secondary eclipse is seen
    median_mag: float | None = None  # in the band with the most detections
    maxima_difference_mag: float | None = None
    phase_coverage: float | None = None
    fold: list[float | None] = field(default_factory=list)  # relative flux in equal bins from the primary minimum


@dataclass(frozen=True, slots=True, kw_only=True)
class LineEvidence:
    name: str
    wavelength_angstrom: float
    equivalent_width_angstrom: float  # negative in emission
    contribution: float  # to the log-odds of being a CV


@dataclass(frozen=True, slots=True, kw_only=True)
class CvVerdict(_DrawsItself):
    spectrum_id: str
    label: CvLabel
    reason: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    model_version: str | None = None
    survey: str | None = None
    ra_deg: float | None = None
    dec_deg: float | None = None
    mjd: float | None = None
    signal_to_noise: float | None = None
    state: Literal["emission", "absorption"] | None = None
    lines: list[LineEvidence] = field(default_factory=list)
    binned_flux: list[float | None] = field(default_factory=list)  # of a candidate, relative to its median


@dataclass(frozen=True, slots=True)
class Unusable:
    """An object that is in a table but cannot be given to a classifier."""

    identity: str
    reason: str
    is_spectrum: bool = False
    is_fault: bool = True  # in the file, which the user should mend

    @property
    def verdict(self) -> MorphologyVerdict | CvVerdict:
        if self.is_spectrum:
            return CvVerdict(spectrum_id=self.identity, label="undecided", reason=self.reason)
        return MorphologyVerdict(object_id=self.identity, label="undecided", reason=self.reason)
