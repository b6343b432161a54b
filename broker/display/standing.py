"""Where an object stands with the workers, from what Redis holds. No model is run."""

from collections.abc import Sequence

from rochelobe.broker.config import Config
from rochelobe.broker.display.wording import label_in_words
from rochelobe.broker.state.decisions import Decision, epochs_until_search
from rochelobe.broker.state.entries import Entry, Key
from rochelobe.broker.state.store import Store
from rochelobe.filters.gate import why_not_searchable
from rochelobe.filters.triage import ONE_NIGHT_KEPT_DAYS, ONE_OUTBURST_KEPT_DAYS
from rochelobe.schemas.alerts.surveys import SURVEYS
from rochelobe.schemas.history import History
from rochelobe.schemas.tag_kinds import WITHDRAWALS

SPECTRUM_SURVEYS = ("", "LAMOST", "SDSS", "SDSS-V", "BOSS", "DESI", "simulated")


def find_entries(store: Store, identity: str, survey: str | None = None) -> list[Entry]:
    """The stars and spectra stored under an id, in any survey that we read unless one is given."""
    keys = [
        *(Key("star", name, identity) for name in ([survey] if survey else SURVEYS)),
        *(Key("spectrum", name, identity) for name in ([survey] if survey else SPECTRUM_SURVEYS)),
    ]
    return [entry for entry in store.load(keys) if entry.fields]


def why_never_stored(config: Config) -> Sequence[str]:
    return (
        "The id is not the survey's own (ZTF18abcdefg, a Rubin diaObjectId, lamost:dr7:OBSID), or differs in case.",
        "No alert of it has been read: it has not varied enough to alert, or the workers are behind.",
        "Its alerts were dropped: they are on a known asteroid, or are dimmings where the reference has no star.",
        f"It was never tagged, and has had no new epoch for {config.worker.expiry_days:g} days, or for "
        f"{ONE_NIGHT_KEPT_DAYS} to {ONE_OUTBURST_KEPT_DAYS} if it is a single flare-up of what the reference lacks.",
        "It is a spectrum that is no CV candidate: those are not kept.",
    )


def standing(entry: Entry, config: Config) -> list[str]:
    """Sentences: what was published, what the last search found, and what comes next."""
    decision = entry.decision
    sentences = [_published(decision)]
    if entry.pending_tags:
        sentences.append("Its latest revision is stored, and Kafka has yet to confirm it.")
    if entry.history is None or (curve := entry.curve) is None:
        return [*sentences, *(["Its epochs were lost with Redis."] if entry.key.kind == "star" else [])]
    if decision.has_outbursts:
        sentences.append("Its outbursts have looked like a CV's, and are judged under a tag of their own.")
    if decision.undecided_reason and not decision.is_waiting:
        sentences.append(
            f"The last search, on {decision.searched_epochs:,} epochs, was undecided: {decision.undecided_reason}."
        )
    elif decision.searched_epochs and not (decision.revision or decision.is_waiting):
        sentences.append(f"The last search, on {decision.searched_epochs:,} epochs, found that it does not eclipse.")
    if decision.as_cv:
        sentences.append("It has the spectrum of a CV, so its search allows for outbursts and short orbits.")
    if reason := why_not_searchable(curve):
        return [*sentences, f"It waits for more epochs before a search: {reason}."]
    return [*sentences, _next_search(entry.history, decision, config.worker.search_growth)]


def _published(decision: Decision) -> str:
    if decision.label is None:
        return "No tag has been published" + (" for eclipses." if decision.has_outbursts else ".")
    if decision.label in WITHDRAWALS:
        return f"Its tag was withdrawn by revision {decision.revision}: {label_in_words(decision.label)}."
    period = f", with a period of {decision.period_days:.6f} d" if decision.period_days else ""
    return f"Published as {label_in_words(decision.label)} in revision {decision.revision}{period}."


def _next_search(history: History, decision: Decision, growth: float) -> str:
    needed = epochs_until_search(history, decision, growth)
    held = f"It has {len(history.epochs):,} epochs"
    if needed <= 0:
        return f"{held}, and a search is due: a worker makes it on the next alert, or on `rochelobe rescore`."
    return f"{held}; {needed:,} more will bring the next search."
