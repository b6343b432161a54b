"""The options that mark tags or verdicts as known, and that choose among them, declared once for every command."""

import functools
import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rochelobe.broker.cli.options import say
from rochelobe.schemas.measures import GEOMETRY_NAMES
from rochelobe.schemas.tag_kinds import TAG_KINDS, TAG_LABELS

if TYPE_CHECKING:
    from rochelobe.filters.cross_match import CrossMatch
    from rochelobe.filters.tag_filters import Rule
    from rochelobe.schemas.rows import Row

Label = StrEnum("Label", TAG_LABELS)  # type: ignore[misc]
Kind = StrEnum("Kind", tuple(TAG_KINDS))  # type: ignore[misc]

_MATCHED_AT_ONCE = 256
_OPTIONS_OF_KEYS = {"period_days": "--min-period and --max-period", "mag": "--min-mag and --max-mag"}


def _option(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Selection", show_default=False, **settings)


def _rule(
    labels: Annotated[list[Label] | None, _option("--label", case_sensitive=False, help="Repeatable.")] = None,
    kinds: Annotated[list[Kind] | None, _option("--kind", case_sensitive=False, help="Of tag. Repeatable.")] = None,
    min_probability: Annotated[float | None, _option(min=0, max=1, help="That the label is right.")] = None,
    min_period: Annotated[float | None, _option(min=0, help="In days.")] = None,
    max_period: Annotated[float | None, _option(min=0, help="In days.")] = None,
    min_mag: Annotated[float | None, _option(help="Only stars fainter than this.")] = None,
    max_mag: Annotated[float | None, _option(help="Only stars brighter than this.")] = None,
    ra: Annotated[tuple[float, float] | None, _option(metavar="WEST EAST", help="In degrees.")] = None,
    dec: Annotated[tuple[float, float] | None, _option(metavar="SOUTH NORTH", help="In degrees.")] = None,
    cone: Annotated[tuple[float, float, float] | None, _option(metavar="RA DEC RADIUS", help="In degrees.")] = None,
    new: Annotated[bool | None, _option("--new/--known", help="Only what no catalogue has, or what one has.")] = None,
    geometry: Annotated[
        list[str] | None, _option(metavar="NAME=LOW:HIGH", help="Such as mass_ratio=:0.2. Repeatable.")
    ] = None,
) -> "Rule":
    from pydantic import ValidationError

    from rochelobe.filters.tag_filters import ALL_KINDS, Rule, between

    if len(ranges := dict(map(_geometry_range, geometry or ()))) < len(geometry or ()):
        raise typer.BadParameter("give each name once, with both its ends", param_hint="--geometry")
    conditions = {
        "kinds": [kind.value for kind in kinds] if kinds else ALL_KINDS,
        "labels": [label.value for label in labels] if labels else None,
        "min_probability": min_probability,
        "period_days": between(min_period, max_period),
        "mag": between(min_mag, max_mag),
        "ra_deg": ra,
        "dec_deg": dec,
        "cone": cone and dict(zip(("ra_deg", "dec_deg", "radius_deg"), cone, strict=True)),
        "new": new,
        "geometry": ranges,
    }
    try:
        return Rule.model_validate(conditions)
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(fault["loc"][0])
        option = _OPTIONS_OF_KEYS.get(key, "--" + key.removesuffix("_deg").replace("_", "-"))
        raise typer.BadParameter(fault["msg"].removeprefix("Value error, "), param_hint=option) from None


def _geometry_range(text: str) -> tuple[str, tuple[str, str]]:
    found = re.fullmatch(r"(\w+)=([^:]*):([^:]*)", text.lower().replace(" ", ""))
    if not found or found[1] not in GEOMETRY_NAMES:
        names = ", ".join(GEOMETRY_NAMES)
        raise typer.BadParameter(f"give NAME=LOW:HIGH, where NAME is one of {names}", param_hint="--geometry")
    return found[1], (found[2] or "-inf", found[3] or "inf")


def _cross_match(
    catalogue: Annotated[
        list[Path] | None, typer.Option(help="A table of known objects, to mark by position. Repeatable.")
    ] = None,
    match_radius: Annotated[
        float | None, typer.Option(min=0, max=60, show_default="5", help="For --catalogue, in arcseconds.")
    ] = None,
) -> "CrossMatch":
    from rochelobe.filters.cross_match import MATCH_RADIUS_ARCSEC, CrossMatch

    if match_radius is not None and not (catalogue and match_radius > 0):
        raise typer.BadParameter("it needs --catalogue, and must be above zero", param_hint="--match-radius")
    return CrossMatch(catalogue or (), match_radius or MATCH_RADIUS_ARCSEC)


def marked(rows: Iterable["Row"], cross_match: "CrossMatch", rule: "Rule", is_live: bool = False) -> Iterator["Row"]:
    """With `known` filled. It says so, once, if --new or --known cannot judge a row."""
    from more_itertools import chunked

    is_owed = rule.new is not None
    for batch in chunked(rows, _MATCHED_AT_ONCE if cross_match and not is_live else 1):
        for row in cross_match.marked_rows(batch) if cross_match else batch:
            if is_owed and row.get("known") is None:
                is_owed = False
                cause = "has no position" if row.get("ra_deg") is None else "met no catalogue: give --catalogue"
                say(f"Neither new nor known, and so left out, is whatever {cause}")
            yield row


def _fills(parameter: str, make: Callable[..., object]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """A decorator that gives a command the options of `make`, and passes what that returns as `parameter`."""
    shared = inspect.signature(make).parameters

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            made = make(**{name: given.pop(name) for name in shared})
            command(**given, **{parameter: made})

        kept = {name: own for name, own in inspect.signature(command).parameters.items() if name != parameter}
        run.__signature__ = inspect.Signature([*kept.values(), *shared.values()])  # type: ignore[attr-defined]
        run.__annotations__ = {name: option.annotation for name, option in {**kept, **shared}.items()}
        return run

    return decorate


selecting = _fills("rule", _rule)
matching = _fills("cross_match", _cross_match)
