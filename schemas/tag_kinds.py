"""The kinds of tag, a row each. Every list of labels, tag topics and tag schemas follows from this table."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class TagKind:
    name: str  # begins a tag's id, and names its schema, NAME_tag.avsc
    topic: str  # after the namespace
    stored_as: str  # what the store calls the object that it is about
    labels: dict[str, str]  # each with its name in words
    withdrawal: str
    withdrawal_in_words: str


MORPHOLOGY = TagKind(
    name="morphology",
    topic="eb.morphology",
    stored_as="star",
    labels={"detached": "detached", "semi_detached": "semi-detached", "over_contact": "over-contact"},
    withdrawal="not_eclipsing",
    withdrawal_in_words="not eclipsing",
)
CV = TagKind("cv", "cv.candidates", "spectrum", {"cv_candidate": "CV candidate"}, "not_cv", "not a CV")
ECLIPSING_CV = TagKind(
    "eclipsing_cv", "eclipsing_cv", "pair", {"eclipsing_cv": "eclipsing CV"}, "not_eclipsing_cv", "not an eclipsing CV"
)
OUTBURST = TagKind("outburst", "cv.outbursts", "outbursts", CV.labels, CV.withdrawal, CV.withdrawal_in_words)
TAG_KINDS = {kind.name: kind for kind in (MORPHOLOGY, CV, ECLIPSING_CV, OUTBURST)}

MORPHOLOGIES = tuple(MORPHOLOGY.labels)
TAG_LABELS = tuple(dict.fromkeys(label for kind in TAG_KINDS.values() for label in kind.labels))
WITHDRAWALS = frozenset(kind.withdrawal for kind in TAG_KINDS.values())
LABELS_IN_WORDS = {
    label: words
    for kind in TAG_KINDS.values()
    for label, words in (kind.labels | {kind.withdrawal: kind.withdrawal_in_words}).items()
}
