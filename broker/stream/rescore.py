"""Go through everything stored: to judge it again after a change of model, or to refill a lost topic."""

from collections import Counter
from collections.abc import Collection
from contextlib import closing
from itertools import chain

from more_itertools import chunked

from rochelobe.broker.config import Config
from rochelobe.broker.kafka.clients import create_topics
from rochelobe.broker.kafka.publisher import Publisher, pending_tags
from rochelobe.broker.outage import patience
from rochelobe.broker.progress import progress_bar
from rochelobe.broker.state.entries import DECISION, KIND_STORED_AS, SPECTRUM, STAR, Entry
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream.judge import Judge
from rochelobe.broker.stream.pairing import Pairing
from rochelobe.broker.stream.recovery import Recovery, publish
from rochelobe.models.morphology.classify import load_model
from rochelobe.schemas.tags import Cause

_BATCH_SIZE = 256


def rescore(config: Config, every_star: bool = False) -> Counter[str]:
    """A star is passed over if this model has seen all its epochs, so an interrupted run resumes when repeated."""
    create_topics(config)
    with closing(Store(config)) as store:
        (recovery := Recovery(config, store)).begin()
        lost = recovery.lost_topics(store) if every_star else {}
        counts = _go_through(config, store, every_star, _kinds_on(config, lost), only_tagged=False)
        store.unmark([*chain(*lost.values())])
    return counts


def recover(config: Config, refill_all: bool = False) -> Counter[str]:
    """Counts tags `recovered` from Kafka, `tags` published, and messages `lost` or to be read `again`."""
    create_topics(config)
    with closing(Store(config)) as store:
        recovery = Recovery(config, store)
        counts = Counter(recovered=recovery.begin())
        lost = recovery.lost_topics(store)
        if kinds := _kinds_on(config, config.topics.tags if refill_all else lost):
            counts += _go_through(config, store, True, kinds, only_tagged=True)
        store.unmark([*chain(*lost.values())])
        return counts + recovery.rewind_idle_groups()


def _kinds_on(config: Config, topics: Collection[str]) -> list[str]:
    any_kind = any(topic in topics for topic in config.filter_topics.values())
    return [name for name, kind in KIND_STORED_AS.items() if any_kind or config.topics[kind.name] in topics]


def _go_through(
    config: Config, store: Store, every_star: bool, refilled_kinds: Collection[str], only_tagged: bool
) -> Counter[str]:
    version = load_model(config.models.morphology).card.version

    def is_due(star: Entry) -> bool:
        if every_star or star.history is None:
            return star.is_permanent or not only_tagged
        decision, epochs = star.decision, star.history.epochs
        searched = (decision.model_version, decision.searched_epochs, decision.searched_until_s)
        return searched != (version, len(epochs), epochs["time_s"][-1])

    counts: Counter[str] = Counter()
    patiently, publisher = patience(), Publisher(config)
    judge = Judge(config, store, refilled_kinds)
    pairing = Pairing(config, store, judge)
    with progress_bar("Re-scoring", store.size) as advance:
        for scanned in chunked(store.scan(patiently), _BATCH_SIZE):
            keys = [key for key in dict.fromkeys(scanned) if key and key.kind == STAR]
            causes = dict.fromkeys(keys, Cause(alert_id=None, backfill=False))
            stars = patiently(judge.decide_stars, patiently(store.load, keys), causes, is_due)
            decided = patiently(pairing.follow_up, stars, causes, every_star)
            decided = patiently(judge.restate, decided) if refilled_kinds else decided
            if SPECTRUM in refilled_kinds:
                spectra = patiently(store.load, [key for key in scanned if key and key.kind == SPECTRUM])
                decided += patiently(
                    store.update, spectra, DECISION, lambda es: {e.key: judge.tagger.repeat(e) for e in es}
                )
            publisher.add(tags := pending_tags(config, decided))
            patiently(publish, store, publisher)
            patiently(store.finish, decided, {})
            counts.update(stars=len(stars), tags=len(tags))
            advance(len(scanned))
    return counts
