"""The picture of a night that `rochelobe plan` draws: a lane for each star, with its altitude and its eclipses."""

from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rochelobe.broker.display.ephemeris import mjd_of, utc_of
from rochelobe.broker.display.night import MINUTES_A_DAY, TWILIGHTS_DEG, Night
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.light_curve import MJD_ZERO_JD
from rochelobe.schemas.text import printable

MAX_STARS = 30

_ECLIPSES = {"primary": "#d1682f", "secondary": "#e9b48f"}
_STAR, _MOON, _DUSK = "#2f7fd1", "#8a8a8a", "#1d2b53"
_MARGIN_DAYS = 1 / 48
_LANE_DEG = 100


def _save(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=130)


PICTURE_WRITERS: dict[str, Callable[[Figure, Path], None]] = dict.fromkeys((".png", ".pdf", ".svg"), _save)


def draw_night(plan: pd.DataFrame, night: Night, title: str) -> Figure:
    stars = plan.drop_duplicates("star")
    shown = stars.sort_values("median_mag", kind="stable").head(MAX_STARS).sort_values("mid")
    if len(shown) < len(stars):
        title += f"\nThe {len(shown)} brightest of {len(stars):,} stars"
    with mpl.rc_context({"text.parse_math": False, "font.size": 9}):  # an id may hold dollar signs
        figure = Figure((10, 2 + 0.4 * (len(shown) + 1)), layout="constrained")
        axes = figure.subplots()
        _lane(axes, 0, night.mjd, night.moon_deg, _MOON)
        towards = night.towards(shown["ra_deg"].to_numpy(), shown["dec_deg"].to_numpy())
        for lane, (star, there) in enumerate(zip(shown["star"], towards, strict=True), 1):
            _lane(axes, lane, night.mjd, night.altitude_deg(there, night.mjd), _STAR)
            _eclipses(axes, lane, plan[plan["star"] == star])
        names = [
            printable(name)[:30] + ("" if np.isnan(mag) else f"  {mag:.1f} mag")
            for name, mag in zip(shown["object_id"], shown["median_mag"], strict=True)
        ]
        axes.set_yticks(0.45 - np.arange(len(names) + 1), ["Moon", *names])
        axes.set_ylim(-len(names), 1)
        _twilight_and_clocks(axes, night)
        figure.suptitle(title, fontsize=10)
        figure.supxlabel(
            "Each lane is altitude, from 0 to 90 degrees. Bars run from ingress to egress, paler for a secondary; "
            "whiskers are one sigma. Shades are twilights.",
            fontsize=8,
        )
    return figure


def _lane(axes: Axes, lane: int, mjd: Floats, altitude_deg: Floats, colour: str) -> None:
    axes.fill_between(mjd, -lane, np.maximum(altitude_deg, 0) / _LANE_DEG - lane, color=colour, alpha=0.35, lw=0)
    axes.axhline(-lane, color="white", lw=0.8)


def _eclipses(axes: Axes, lane: int, eclipses: pd.DataFrame) -> None:
    colours, heights = eclipses["eclipse"].map(_ECLIPSES).tolist(), np.full(len(eclipses), 0.2 - lane)
    axes.hlines(heights, eclipses["ingress"], eclipses["egress"], colors=colours, lw=7)
    axes.errorbar(eclipses["mid"], heights, xerr=eclipses["error_minutes"] / MINUTES_A_DAY, fmt="none", c="k", lw=0.8)
    axes.scatter(eclipses["mid"], heights, s=22, c=colours, edgecolors="black", linewidths=0.7, zorder=3)


def _twilight_and_clocks(axes: Axes, night: Night) -> None:
    for sun_deg in list(TWILIGHTS_DEG.values())[:-1]:
        is_dark = (night.sun_deg <= sun_deg).tolist()
        axes.fill_between(night.mjd, *axes.get_ylim(), where=is_dark, color=_DUSK, alpha=0.06, lw=0, zorder=0)
    first, last = night.dark_mjd(TWILIGHTS_DEG["civil"]) or night.mjd[[0, -1]]
    first, last = max(first - _MARGIN_DAYS, night.mjd[0]), min(last + _MARGIN_DAYS, night.mjd[-1])
    whole_hour_mjd = mjd_of(night.local(first).replace(minute=0, second=0, microsecond=0))
    ticks = np.arange(whole_hour_mjd, last, (1 if last - first < 0.7 else 2) / 24)[1:]
    moments = [utc_of(MJD_ZERO_JD + tick) + timedelta(seconds=1) for tick in ticks]  # lest one fall just short
    axes.set_xticks(ticks, [f"{moment.astimezone(night.site.zone):%H:%M}" for moment in moments])
    axes.set(xlim=(first, last), xlabel=f"Local time ({night.site.zone})")
    above = axes.secondary_xaxis("top", xlabel="UTC")
    above.set_xticks(ticks, [f"{moment:%H:%M}" for moment in moments])
