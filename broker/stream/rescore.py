"""Judge stored stars again, as after a change of model, and publish what changed."""

from collections import Counter
from contextlib import closing

from more_itertools import chunked

from rochelobe.broker.config import Config
from rochelobe.broker.kafka.clients import create_topics
from rochelobe.broker.kafka.publisher import Publisher, pending_tags
from rochelobe.broker.outage import patience
from rochelobe.broker.progress import progress_bar
from rochelobe.broker.state.entries import Entry
from rochelobe.broker.state.store import Store
from rochelobe.broker.stream.judge import Judge
from rochelobe.broker.stream.pairing import Pairing
from rochelobe.models.morphology.classify import load_model
from rochelobe.schemas.tags import Cause

_BATCH_SIZE = 256


def rescore(config: Config, every_star: bool = False) -> Counter[str]:
    """A star is passed over if this model has seen all its epochs, so an interrupted run resumes when repeated."""
    version = load_model(config.models.morphology).card.version

    def is_due(star: Entry) -> bool:
        if every_star or star.history is None:
            return every_star
        decision, epochs = star.decision, star.history.epochs
        searched = (decision.model_version, decision.searched_epochs, decision.searched_until_s)
        return searched != (version, len(epochs), epochs["time_s"][-1])

    create_topics(config)
    counts: Counter[str] = Counter()
    patiently, publisher = patience(), Publisher(config)
    with closing(Store(config)) as store, progress_bar("Re-scoring", store.size) as advance:
        judge = Judge(config, store)
        pairing = Pairing(config, store, judge)
        for scanned in chunked(store.scan(), _BATCH_SIZE):
            keys = [key for key in scanned if key and key.kind == "star"]
            causes = dict.fromkeys(keys, Cause(alert_id=None, backfill=False))
            stars = patiently(judge.decide_stars, patiently(store.load, keys), causes, is_due)
            decided = patiently(pairing.follow_up, stars, causes, every_star)
            publisher.add(tags := pending_tags(config, decided))
            patiently(publisher.deliver)
            patiently(store.finish, decided, {})
            counts.update(stars=len(stars), tags=len(tags))
            advance(len(scanned))
    return counts
