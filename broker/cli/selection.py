"""The options that choose among tags or verdicts, declared once for every command that lists them."""

import functools
import inspect
import re
from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rochelobe.schemas.measures import GEOMETRY_NAMES
from rochelobe.schemas.tag_kinds import TAG_KINDS, TAG_LABELS

if TYPE_CHECKING:
    from rochelobe.filters.tag_filters import Rule

Label = StrEnum("Label", TAG_LABELS)  # type: ignore[misc]
Kind = StrEnum("Kind", tuple(TAG_KINDS))  # type: ignore[misc]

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
        "geometry": dict(map(_geometry_range, geometry or ())),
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
