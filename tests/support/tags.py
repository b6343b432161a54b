"""Tags made by hand, so that what reads them can be tested without a classifier."""

import numpy as np

from rochelobe.schemas.tags import Cause, EclipsingCv, encode_tag, tag_fields
from rochelobe.schemas.verdicts import CvVerdict, LineEvidence, MorphologyVerdict, OutburstVerdict
from tests.support.light_curves import DETACHED

CAUSE = Cause("1234567890123456789", backfill=False)

_FOLD = DETACHED((np.arange(50) + 0.5) / 50).round(4).tolist()
_SPECTRUM = (1 + 3 * np.exp(-(((np.arange(448) - 282) / 2) ** 2))).round(3).tolist()


def star(object_id="ZTF00star", label="detached", chance=0.9, **changes):
    fields = {
        "probabilities": {label: chance},
        "survey": "ZTF",
        "ra_deg": 150.0,
        "dec_deg": 20.0,
        "time_system": "BJD_TDB",
        "n_detections": 80,
        "n_limits": 40,
        "first_epoch_jd": 2459800.5,
        "last_epoch_jd": 2460700.5,
        "period_days": 1.25,
        "period_err_days": 2e-6,
        "primary_minimum_jd": 2460250.25,
        "primary_minimum_err_days": 3e-4,
        "median_mag": 16.0,
        "phase_coverage": 0.9,
        "fold": _FOLD,
    }
    return MorphologyVerdict(object_id=object_id, label=label, **fields | changes)


def spectrum(spectrum_id="lamost:dr7:1", label="cv_candidate", chance=0.6, **changes):
    line = LineEvidence(name="H-alpha", wavelength_angstrom=6564.6, equivalent_width_angstrom=-60.0, contribution=4.2)
    fields = {"probabilities": {label: chance}, "survey": "LAMOST", "ra_deg": 30.0, "dec_deg": -2.0}
    fields |= {"state": "emission", "lines": [line], "binned_flux": _SPECTRUM}
    return CvVerdict(spectrum_id=spectrum_id, label=label, **fields | changes)


def dwarf_nova(object_id="ZTF00nova", label="not_eclipsing", cv_probability=0.95, **changes):
    """The verdict on its light curve."""
    outbursts = {"quiescent_mag": 19.0, "count": 4, "amplitude_mag": 3.5, "spacing_days": 41.0}
    outbursts |= {"is_in_outburst": True, "last_outburst_jd": 2460699.5}
    return star(
        object_id, label, cv_label="cv_candidate", cv_probability=cv_probability, outbursts=outbursts, **changes
    )


def outburst(object_id="ZTF00nova", has_cv_spectrum=False, **changes):
    return OutburstVerdict.of(dwarf_nova(object_id, **changes), has_cv_spectrum)


def pair(object_id="ZTF00star", spectrum_id="lamost:dr7:1", label="eclipsing_cv"):
    return EclipsingCv(
        object_id=object_id,
        survey="ZTF",
        spectrum_id=spectrum_id,
        spectrum_survey="LAMOST",
        ra_deg=150.0,
        dec_deg=20.0,
        separation_arcsec=0.0,
        label=label,
        morphology="detached",
        period_days=1.25,
        primary_minimum_jd=2460250.25,
    )


def tag(verdict, revision=1):
    return tag_fields(verdict, revision, CAUSE)


def publish(site, verdict, revision=1, topic=None, tag_format="avro", **options):
    topic = topic or getattr(site.config.topics, tag(verdict)["tag_id"].partition("/")[0])
    site.send([encode_tag(verdict, revision, CAUSE, tag_format)], topic, partition=0, **options)
