"""From a table's own headings to our names for its columns, whatever the format."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
from more_itertools import map_reduce

from rochelobe.schemas.errors import UnreadableError

TITLE = ""  # the key, among a frame's headings, of the text above its rows
HIDDEN_IDS = "#"  # and of the ids, one a line, whose rows were all taken for comments

_MAX_LENGTH = 100
_NOTE = re.compile(r"[(\[].*")
_FINK_PREFIX = re.compile(r"^\s*[ir]:")  # marks a survey's own field
_NAMED_TIME = re.compile(r"\s*(?:time|date)[^(\[a-z]*[(\[]\W*(\w*jd)", re.IGNORECASE)  # as in "Time (BJD)"
_OFFSET = re.compile(r"(jd[a-z]*?)(?:minus)?(?:\d{5,}|\d+e\d+)$")
_NOT_A_WORD = re.compile(r"[\W_]+")


class NoHeaderError(UnreadableError):
    """Nothing in the table names the columns that are needed."""


@dataclass(frozen=True, slots=True)
class Vocabulary:
    names: Mapping[str, str]  # by `spelling`; an earlier spelling wins over a later one
    is_complete: Callable[[Collection[str]], bool]  # whether these of our names are enough
    unnamed: Sequence[str] = ()  # our names for the first columns of text that has no header
    dialect: Callable[[Collection[str]], Mapping[str, str]] = lambda _: {}  # names that only this table has
    advice: str = ""  # ends the message if too few are found
    numbers: Collection[str] = ()  # our names for columns that as a rule hold plain numbers

    def positions(self, headings: Sequence[str]) -> dict[str, int] | None:
        """Where each of our names stands, or None if too few do."""
        by_spelling = map_reduce(range(len(headings)), lambda at: spelling(headings[at]))
        found: dict[str, list[int]] = {}
        own = self.dialect(by_spelling)
        for spelt in filter(by_spelling.__contains__, (*own, *self.names)):
            found.setdefault(own.get(spelt) or self.names[spelt], by_spelling[spelt])
        if not (own or self.is_complete(found)):
            return None
        return {name: _only_position(name, positions, headings) for name, positions in found.items()}

    def required_positions(self, headings: Sequence[str]) -> dict[str, int]:
        if (positions := self.positions(headings)) is None:
            raise NoHeaderError(f"its columns are {ascii(', '.join(headings))[:300]}{self.advice}")
        return positions


def spelling(heading: str) -> str:
    """In lower case, letters and digits only, without what follows a bracket, and with 0 for a date's offset."""
    bare = f"{found[1]} 00000" if (found := _NAMED_TIME.match(heading)) else _FINK_PREFIX.sub("", heading)
    return _OFFSET.sub(r"\g<1>0", _NOT_A_WORD.sub("", _NOTE.sub("", bare[:_MAX_LENGTH])).lower())


def note(heading: str) -> str:
    """What stands in brackets: as a rule, the unit."""
    unit = found[0].strip('([]) "') if (found := _NOTE.search(heading)) else ""
    return unit + ")" * (unit.count("(") - unit.count(")"))


def heading_of(frame: pd.DataFrame, name: str) -> str:
    """What the table itself calls a column."""
    return str(frame.attrs.get(name, name))


def _only_position(name: str, positions: list[int], headings: Sequence[str]) -> int:
    # VizieR adds computed columns such as _RAJ2000 beside a catalogue's own.
    positions = [position for position in positions if not headings[position].startswith("_")] or positions
    if len(positions) > 1:
        raise UnreadableError(f"it has {len(positions)} columns named {name}: keep one")
    return positions[0]
