"""The figures on a CV model's card, from scores that were cross-validated by object."""

import numpy as np
import pandas as pd

from rochelobe.models.retraining.cv.survey import MILLION, false_tags, survey_weights

Scores = dict[str, dict[str, float]]

SIGNAL_TO_NOISE_BINS = {"under 3": -np.inf, "3 to 5": 3, "5 to 10": 5, "10 to 20": 10, "over 20": 20}
MIN_INSTRUMENT_SPECTRA = 20


def recall_scores(samples: pd.DataFrame) -> Scores:
    """`samples` has the fields of About, `signal_to_noise` and `tagged`."""
    cvs = samples[samples.is_cv]
    real = cvs[cvs.origin == "real"]
    as_lamost = cvs[(cvs.origin == "degraded") & (cvs.view == "fibre_survey")]
    common = real.groupby("instrument").kind.transform("size") >= MIN_INSTRUMENT_SPECTRA
    from_survey = as_lamost[as_lamost.from_survey]
    edges = [*SIGNAL_TO_NOISE_BINS.values(), np.inf]
    groups = {
        "real": real.groupby(real.from_survey.map({True: "fibre surveys", False: "follow-up"})),
        "real, instrument": real.groupby(real.instrument.where(common, "other")),
        "real, state": real.groupby("state"),
        "as LAMOST, state": as_lamost.groupby("state"),
        "as LAMOST, survey CVs at S/N": from_survey.groupby(
            pd.cut(from_survey.signal_to_noise, edges, labels=list(SIGNAL_TO_NOISE_BINS)).astype(str)
        ),
    }
    return {
        f"recall, {title}: {name}": {
            "recall": round(group.tagged.mean(), 3),
            "spectra": len(group),
            "objects": group.object_id.nunique(),
        }
        for title, grouped in groups.items()
        for name, group in grouped
    }


def simulated_recall_scores(samples: pd.DataFrame) -> Scores:
    made = samples[samples.is_cv & (samples.kind != "cv") & (samples.view == "fibre_survey")]
    return {
        f"recall, as LAMOST, simulated: {kind}": {"recall": round(group.tagged.mean(), 3), "spectra": len(group)}
        for kind, group in made.groupby("kind")
    }


def real_false_tag_scores(samples: pd.DataFrame) -> Scores:
    """An object counts once, since its spectra are not independent trials."""
    real = samples[~samples.is_cv & (samples.origin == "real")]
    names = np.select([real.regime == "coarse", real.from_survey], ["coarse spectra", "fibre surveys"], "follow-up")
    objects = {name: group.groupby("object_id").tagged.any().to_numpy() for name, group in real.groupby(names)}
    return {f"false tags, real objects: {name}": false_tags(hit, np.ones(hit.size)) for name, hit in objects.items()}


def mock_survey_scores(mock: pd.DataFrame) -> Scores:
    weights = survey_weights(mock)
    scores = {"false tags, mock survey": false_tags(mock.tagged.to_numpy(), weights)}
    for (origin, kind), group in mock.assign(weight=weights).groupby(["origin", "kind"]):
        scores[f"false tags, mock survey: {origin} {kind}"] = {
            "spectra": len(group),
            "tagged": int(group.tagged.sum()),
            "per_million_of_survey": round(group.weight[group.tagged].sum() * MILLION, 1),
        }
    return scores
