"""What the address of a page may ask for, and the selection that it stands for."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from rochelobe.broker.display.wording import GEOMETRY_HEADINGS
from rochelobe.filters.tag_filters import ALL_KINDS, Rule, between
from rochelobe.schemas.errors import RochelobeError

# An address gives the ends of each as min_NAME and max_NAME.
RANGES = {"period": "Period (d)", "mag": "Magnitude", "ra": "RA (°)", "dec": "Dec (°)", **GEOMETRY_HEADINGS}

_WHOLE_SKY_DEG = {"ra": (0, 360), "dec": (-90, 90)}
_ENDS: dict[str, Any] = {f"{end}_{name}": (float | None, None) for name in RANGES for end in ("min", "max")}
_Ends: type[BaseModel] = create_model("_Ends", **_ENDS)


class Query(_Ends):  # type: ignore[misc,valid-type]
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True, str_max_length=300)

    label: str | None = None
    kind: str | None = None
    min_probability: float | None = None
    new: bool | None = None
    sort: Literal["newest", "probability", "period", "brightness"] = "newest"
    page: int = Field(default=1, ge=1, le=1_000_000)
    id: str = ""
    q: str = ""
    radius: float = Field(default=10, gt=0, le=180 * 3600)  # arcseconds
    fold: float | None = Field(default=None, ge=1e-4, le=1e6)  # days

    @property
    def rule(self) -> Rule:
        conditions = {
            "kinds": [self.kind] if self.kind else ALL_KINDS,
            "labels": self.label and [self.label],
            "min_probability": self.min_probability,
            "period_days": self._range("period"),
            "mag": self._range("mag"),
            "ra_deg": self._range("ra"),
            "dec_deg": self._range("dec"),
            "new": self.new,
            "geometry": {name: ends for name in GEOMETRY_HEADINGS if (ends := self._range(name))},
        }
        return Rule.model_validate(conditions)

    def _range(self, name: str) -> tuple[float, float] | None:
        typed = getattr(self, f"min_{name}"), getattr(self, f"max_{name}")
        if name not in _WHOLE_SKY_DEG or typed == (None, None):
            return between(*typed)
        low, high = (edge if end is None else end for end, edge in zip(typed, _WHOLE_SKY_DEG[name], strict=True))
        return low, high


def read_query(arguments: Mapping[str, str]) -> tuple[Query, Rule]:
    try:
        query = Query.model_validate({name: value for name, value in arguments.items() if value.strip()})
        return query, query.rule
    except ValidationError as error:
        faults = (
            f"{' '.join(p for p in fault['loc'] if isinstance(p, str))}: {fault['msg']}" for fault in error.errors()
        )
        raise RochelobeError("; ".join(faults).replace("Value error, ", "")) from None
