"""What an astronomer would read off a star's fold, once its orbit is chosen."""

from collections.abc import Sequence
from dataclasses import replace

from rochelobe.filters.search.folding import measure_orbit
from rochelobe.models.morphology.period import Choice
from rochelobe.schemas.verdicts import MorphologyVerdict

PUBLISHED_FOLD_BINS = 50


def with_measurements(verdicts: Sequence[MorphologyVerdict], choices: Sequence[Choice]) -> list[MorphologyVerdict]:
    return list(map(_measured, verdicts, choices))


def _measured(verdict: MorphologyVerdict, choice: Choice) -> MorphologyVerdict:
    if verdict.label == "not_eclipsing" and not choice.search.period_given:
        return verdict
    flux, _ = choice.folded.binned(PUBLISHED_FOLD_BINS)
    return replace(
        verdict,
        **measure_orbit(choice.search, choice.row, choice.folded)._asdict(),
        fold=[value if value == value else None for value in flux.round(4).tolist()],
    )
