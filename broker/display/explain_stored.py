"""An object's verdict with its evidence, from what the workers hold in Redis."""

from contextlib import closing

from rochelobe.broker.config import Config
from rochelobe.broker.display.explain import Explanation
from rochelobe.broker.display.standing import find_entries, standing, why_never_stored
from rochelobe.broker.state.decisions import standing_label
from rochelobe.broker.state.entries import Entry
from rochelobe.broker.state.sky_index import SkyIndex
from rochelobe.broker.state.store import QUICK_TIMEOUT_S, Store
from rochelobe.filters.cross_match import CrossMatch
from rochelobe.models import classify_light_curves
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.rows import as_row
from rochelobe.schemas.tags import decode_tag


def explain_stored(
    config: Config, identity: str, survey: str | None, period_range_days: tuple[float, float] | None, known: CrossMatch
) -> Explanation:
    """A star is judged afresh, on all the epochs that it has now. A spectrum is not kept, so its tag speaks."""
    with closing(Store(config, timeout_s=QUICK_TIMEOUT_S)) as store:
        entry = _only_entry(find_entries(store, identity, survey), identity, config)
        spectra = _spectra_around(entry, store, config)
    sentences = standing(entry, config)
    if (curve := entry.curve) is not None:
        (verdict,) = classify_light_curves(
            [curve], config.models.morphology, 1, period_range_days, config.models.outbursts
        )
        row, label = as_row(verdict), standing_label(entry.decision, verdict)
        if label != "undecided" and label != (entry.decision.label or "not_eclipsing") and not period_range_days:
            sentences.append("The verdict above is on all its epochs as of now, which the workers have yet to reach.")
        elif label != verdict.label != "undecided":
            sentences.append("The published label stands until another is clearly more probable.")
    elif entry.last_tag:
        row = decode_tag(entry.last_tag)
    else:
        raise RochelobeError(f"{identity}: {' '.join(sentences)}")
    own = CrossMatch(config.catalogues.files, config.catalogues.radius_arcsec)
    return Explanation(known.marked_rows(own.marked_rows([row]))[0], curve, sentences, spectra)


def _only_entry(entries: list[Entry], identity: str, config: Config) -> Entry:
    if not entries:
        causes = [*why_never_stored(config), "It is a spectrum from another survey: name that with --survey."]
        raise RochelobeError(
            "\n- ".join(
                [f"{identity} was never stored under the namespace {config.namespace}. Likely causes:", *causes]
            )
            + "\nIf you have its alerts, table or spectrum, `rochelobe explain --file` says which."
        )
    if len(entries) > 1:
        surveys = " and ".join(entry.key.survey or "no survey" for entry in entries)
        raise RochelobeError(f"{identity} is stored under {surveys}: choose with --survey")
    return entries[0]


def _spectra_around(entry: Entry, store: Store, config: Config) -> list[Explanation]:
    if entry.direction is None:
        return []
    sky = SkyIndex(store, config.worker.expiry_days)
    around = sky.near("spectrum", {entry.key: entry.direction}, config.worker.match_radius_arcsec)[entry.key]
    others = store.load(sorted(around.keys() - {entry.key}))
    return [Explanation(decode_tag(other.last_tag)) for other in others if other.last_tag]
