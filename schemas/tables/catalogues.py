"""Lists of known stars, as they are downloaded."""

import logging
import re
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from rochelobe.schemas.archives import Inflating
from rochelobe.schemas.errors import RochelobeError, UnreadableError
from rochelobe.schemas.tables.columns import Columns
from rochelobe.schemas.tables.frames import frames_in, numbers, texts
from rochelobe.schemas.tables.headings import Vocabulary, note, spelling
from rochelobe.schemas.tables.names import NAMES
from rochelobe.schemas.text import decode_text

_PART_BYTES = 32 << 20
_RA_PARTS, _DEC_PARTS = ("rah", "ram", "ras"), ("de", "ded", "dem", "des")  # "de" is the sign, headed DE-
_SPELLINGS = {
    "name": "name mainid gcvs varname asassnv asassnname css crts designation objectid starname star object id "
    "sourceid source ztf oid kic tic ticid tessid",
    "type": "type vartype variabletype variabilitytype vtype bestclassname class classification subtype otype "
    "maintype mlclassification type1",
    "period_days": "perioddays period per porb orbper pf p",
    "period_flag": "lperiod lper",
    "ra": "ra2000 rightascension",
    "dec": "dedeg de2000 dec2000 declination",
    "position": "coords coordinates coord radec position",
    **{name: name for name in ("kind", *_RA_PARTS, *_DEC_PARTS)},
}
_NAMES = {spelt: name for spelt, name in NAMES.items() if name in ("ra", "dec")} | {
    spelt: name for name, spellings in _SPELLINGS.items() for spelt in spellings.split()
}
# Drake et al. (2014) number their classes from one.
_CATALINA_TYPES = "EW EA EB RRab RRc RRd Blazhko RS ACEP Cep-II HADS LADS LPV ELL Hump PCEB EA_UP"
# Kreiner's elements have no header, and two lines for each star.
_KREINER = re.compile(
    r"(?m)^(\S.{0,4}?) +(\w{3}) .{15}(.{11}).*\n *(\d+ +\d+ +[\d.]+) +([+-] ?\d+ +\d+ +[\d.]+) 2000 +\S+ +\S+ +([\d.]+)"
)


def read_known_stars(path: Path) -> pd.DataFrame:
    """Columns name, type ("" if none is given), period_days (NaN if none), ra_deg and dec_deg.

    A star with no name is called by its line or row. Rows with a blank position, or of `kind` not_cv, are left out.
    """
    try:
        stars = pd.concat(map(_stars, _frames(path)), ignore_index=True)
    except (UnreadableError, OSError) as error:
        raise RochelobeError(f"{path} cannot be read as a catalogue with columns ra and dec: {error}") from error
    if stars.empty:
        raise RochelobeError(f"{path} lists no star with a position")
    heading = stars.attrs.pop("period_days")
    if spelling(heading) == "p" and not note(heading) and not ("P" in heading and (stars["period_days"] > 1).any()):
        logging.getLogger(__name__).warning(
            "%s: %s may be a probability, and is left out. If it is a period, head it `period`", path, ascii(heading)
        )
        stars["period_days"] = np.nan
    return stars


def _frames(path: Path) -> Iterator[pd.DataFrame]:
    with path.open("rb") as raw:
        parts = Inflating(raw).whole_lines(_PART_BYTES)
        first = next(parts, b"")
        if _KREINER.match(first[:200].decode("ascii", "replace")):
            rows = [(f"{star} {group}", *rest) for star, group, *rest in _KREINER.findall(decode_text(first))]
            yield pd.DataFrame(rows, columns=["name", "type", "ra", "dec", "period_days"]).rename_axis("star")
        else:
            yield from frames_in(chain([first], parts), Vocabulary(_NAMES, _has_position))


def _has_position(names: Collection[str]) -> bool:
    forms = (("ra", "dec"), ("ra", "de"), ("position",), ("rah", "ram", "de", "ded", "dem"))
    return any(all(name in names for name in form) for form in forms)


def _stars(frame: pd.DataFrame) -> pd.DataFrame:
    def text(name: str) -> "pd.Series[str]":
        return texts(frame[name]) if name in frame else pd.Series("", frame.index, dtype="str")

    def joined(parts: tuple[str, ...]) -> "pd.Series[str]":
        whole, minutes, seconds = map(text, parts)
        return (whole + ":" + minutes + ":" + seconds).str.rstrip(":")

    if "ra" in frame and ("dec" in frame or "de" in frame):
        frame["dec"] = frame["dec" if "dec" in frame else "de"]
    elif "position" in frame:
        halves = r"^(.*?\d[s°]?)(?:[ ,]*([+-].*)|[ ,]+([^ ,]+))$"
        for name, half in (("ra", r"\1"), ("dec", r"\2\3")):
            frame[name] = text("position").str.replace(halves, half, regex=True)
    else:
        frame["ra"], frame["dec"] = joined(_RA_PARTS), text("de") + joined(_DEC_PARTS[1:])
    table = Columns(frame)
    ra_deg, dec_deg = table.positions
    is_wanted = ~text("kind").str.fullmatch("not[-_ ]cv", case=False).to_numpy(bool)
    table.check(np.flatnonzero(is_wanted))
    # A colon marks a doubtful period, and a bracket the cycle of outbursts, which like any word is no number.
    period_days = numbers(text("period_days").str.rstrip(":?"))[0] * table.scale("period_days")
    is_period = (period_days > 0) & (period_days < np.inf) & (text("period_flag") == "")
    names, types = text("name"), text("type")
    if (is_nameless := names == "").any():
        names = names.mask(is_nameless, f"{frame.index.name} " + frame.index.to_series().astype("str"))
    if spelling(table.heading("name")) in ("css", "crts"):
        types = types.replace({str(number): name for number, name in enumerate(_CATALINA_TYPES.split(), 1)})
    columns = {"period_days": np.where(is_period, period_days, np.nan), "ra_deg": ra_deg, "dec_deg": dec_deg}
    stars = pd.DataFrame({"name": names, "type": types, **columns})[is_wanted & np.isfinite(ra_deg)]
    stars.attrs["period_days"] = table.heading("period_days")
    return stars
