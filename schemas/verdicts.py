"""What the classifiers say of one object. A published tag is a verdict with the same field names, in an envelope.

Values are plain Python, with None and never NaN for what is unknown, so that they are valid JSON.
"""

from dataclasses import asdict, dataclass, field
from importlib.metadata import entry_points
from typing import Any, Literal, Self

from rochelobe.schemas.light_curve import TimeSystem
from rochelobe.schemas.measures import Estimate, KnownStar, Outbursts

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
    n_rows_left_out: int = 0
    first_epoch_jd: float | None = None
    last_epoch_jd: float | None = None
    period_days: float | None = None
    period_err_days: float | None = None
    period_probability: float | None = None
    rival_periods_days: list[float] = field(default_factory=list)
    rival_period_probabilities: list[float] = field(default_factory=list)
    period_change_s_per_year: float | None = None
    period_change_err_s_per_year: float | None = None
    primary_minimum_jd: float | None = None
    primary_minimum_err_days: float | None = None
    minima_are_alike: bool | None = None
    primary_depth_mag: float | None = None
    primary_depth_err_mag: float | None = None
    primary_depth_by_band_mag: dict[str, float] = field(default_factory=dict)
    primary_duration_days: float | None = None
    is_total_eclipse: bool | None = None
    secondary_depth_mag: float | None = None
    secondary_depth_err_mag: float | None = None
    secondary_duration_days: float | None = None
    secondary_phase: float | None = None  # 0.5 in a circular orbit; None if no secondary eclipse is seen
    median_mag: float | None = None  # in the band with the most detections
    maxima_difference_mag: float | None = None
    phase_coverage: float | None = None
    fold: list[float | None] = field(default_factory=list)  # relative flux in equal bins from the primary minimum
    fold_err: list[float | None] = field(default_factory=list)
    fold_is_limit: list[bool] = field(default_factory=list)
    geometry: dict[str, Estimate] | None = None
    cv_label: CvLabel = "undecided"
    cv_probability: float | None = None
    cv_model_version: str | None = None
    outbursts: Outbursts | None = None
    known: list[KnownStar] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class LineEvidence:
    name: str
    wavelength_angstrom: float
    equivalent_width_angstrom: float  # negative in emission
    contribution: float  # to the log-odds of being a CV
    equivalent_width_err_angstrom: float | None = None
    width_km_s: float | None = None  # full, at half maximum
    peak_separation_km_s: float | None = None  # if it has two peaks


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
    helium_ii_over_h_beta: float | None = None
    kind_hint: Literal["disc", "magnetic", "outburst", "donor_dominated"] | None = None
    known: list[KnownStar] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class OutburstVerdict:
    """The part of a light curve's verdict that is published on the topic of outbursts."""

    object_id: str
    label: CvLabel
    probabilities: dict[str, float]
    model_version: str | None
    survey: str | None
    ra_deg: float | None
    dec_deg: float | None
    time_system: TimeSystem | None
    n_detections: int
    first_epoch_jd: float | None
    last_epoch_jd: float | None
    median_mag: float | None
    outbursts: Outbursts | None
    known: list[KnownStar] | None
    has_cv_spectrum: bool

    @classmethod
    def of(cls, verdict: MorphologyVerdict, has_cv_spectrum: bool) -> Self:
        chance = verdict.cv_probability
        own: dict[str, Any] = {
            "label": verdict.cv_label,
            "probabilities": {} if chance is None else {"cv_candidate": chance, "not_cv": round(1 - chance, 4)},
            "model_version": verdict.cv_model_version,
            "has_cv_spectrum": has_cv_spectrum,
        }
        return cls(**own, **{name: getattr(verdict, name) for name in cls.__dataclass_fields__ if name not in own})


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
