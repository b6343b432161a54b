"""The tables that surveys hand out, a row each: how to know one, what its headings mean, and which rows to trust."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX, MJD_ZERO_JD, mag_to_njy
from rochelobe.schemas.spectra.pixels import is_wavelength_grid
from rochelobe.schemas.tables.columns import FLAGS
from rochelobe.schemas.tables.frames import numbers, texts
from rochelobe.schemas.tables.headings import TITLE, NoHeaderError, heading_of, note, spelling
from rochelobe.schemas.tables.names import NAMES, SIGNS_OF_DIFFERENCES, TIMES

REJECTED = "rejected"  # our column for what a layout's flags say
BARE_COLUMNS = ("time", "mag", "mag_err")

_INF = np.inf
_HEADINGS = re.compile(r"(?im)^ *[^#\s]|jd|time|date|day|phase|mag\b|flux|wav|24\d{5}")  # and no mere remark
_DATES = " ".join(spelt for spelt, name in NAMES.items() if name in TIMES)
_TOTALS = " ".join(spelt for spelt, name in NAMES.items() if name in ("mag", "total_flux", "scienceFlux"))
_OTHER_BRIGHTNESSES = f"{_TOTALS} {' '.join(map(spelling, SIGNS_OF_DIFFERENCES))}"
_SPACE_FLUXES = ("flux", "pdcsapflux", "sapflux")  # best first
_ZERO_POINTS_MAG = {"TESS": 20.44, "Kepler": 25.1}  # of one electron a second
_CADENCES_S = {"TESS": (20, 120, 200, 600, 1800), "Kepler": (58.85, 1765.5)}
_GAIA_TIME = "BJD - 2455197.5 (TCB)"
_GAIA_COLUMNS = {  # the archive's spelling, then VizieR's
    "bjd": "{band}transittime {band}obstime time{band}",
    "mag": "{band}transitmag {band}mag",
    "flux": "{band}transitflux {band}flux f{band}",
    "flux_error": "{band}transitfluxerror {band}fluxerror ef{band}",
    REJECTED: "variabilityflag{band}reject {band}rvflag",
}
_BANDS = ("u", "b", "v", "g", "r", "i", "z", "y", "j", "h", "k", "ks", "rc", "ic", "bp", "rp", "c", "o", "t", "kp")
_BAND_COLUMNS = {
    "mag": "{band}mag mag{band} {band}magnitude",
    "mag_err": "e{band}mag {band}magerr magerr{band} {band}magerror {band}err err{band} e{band}",
}


@dataclass(frozen=True, slots=True)
class Layout:
    """Columns are given by their spellings, divided by spaces."""

    name: str
    telltales: tuple[str, ...] = ()  # it has one of each
    lacks: str = ""
    names: Mapping[str, str] = field(default_factory=dict)  # our names, where they are not the usual ones
    flags: str = ""  # a row is bad if one of these is true
    bad_bits: Mapping[str, int] = field(default_factory=dict)
    bad_words: Mapping[str, str] = field(default_factory=dict)
    good_ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    adapt: Callable[[pd.DataFrame], pd.DataFrame] = lambda frame: frame
    half_exposure_s: float = 0  # if it dates the start of an exposure
    may_hold_differences: bool = False

    def fits(self, spellings: Collection[str]) -> bool:
        def has(choices: str) -> bool:
            return not set(choices.split()).isdisjoint(spellings)

        return all(map(has, self.telltales)) and not has(self.lacks)


def dialect(spellings: Collection[str]) -> dict[str, str]:
    """Our names for the columns that the table's layout adds or reads otherwise. Empty for a plain table."""
    layout = _layout_of(spellings)
    extras = (*" ".join((*layout.telltales, layout.flags)).split(), *layout.bad_bits, *layout.bad_words)
    own = {spelt: NAMES.get(spelt, spelt) for spelt in extras} | {spelt: spelt for spelt in layout.good_ranges}
    return {**layout.names, **{spelt: name for spelt, name in own.items() if spelt not in layout.names}}


def in_our_terms(frame: pd.DataFrame) -> tuple[pd.DataFrame, Layout]:
    columns = {spelling(heading_of(frame, name)): column for name, column in frame.items() if isinstance(name, str)}
    layout = _layout_of(columns)
    is_bad = [FLAGS(columns[spelt])[0] == 1 for spelt in layout.flags.split() if spelt in columns]
    for spelt, column in columns.items():
        if bits := layout.bad_bits.get(spelt):
            is_bad.append(np.nan_to_num(numbers(column)[0]).astype(np.int64) & bits != 0)
        if words := layout.bad_words.get(spelt):
            is_bad.append(texts(column).str.lower().isin(words.split()).to_numpy())
        if limits := layout.good_ranges.get(spelt):
            is_bad.append(((values := numbers(column)[0]) < limits[0]) | (values > limits[1]))
    if is_bad:
        frame[REJECTED] = np.any(is_bad, axis=0)
    return layout.adapt(frame), layout


def bare_columns_dated(frame: pd.DataFrame) -> pd.DataFrame:
    """OGLE gives HJD, whole or less 2450000, for seasons on end. Other shortened dates have other offsets."""
    times, mags, errors = (numbers(frame[name])[0] if name in frame else np.ones(1) for name in BARE_COLUMNS)
    times = times[np.isfinite(times)]
    is_bare = times.size and not _HEADINGS.search(frame.attrs[TITLE]) and not is_wavelength_grid(times)
    if is_bare and 0 < np.nanmedian(mags) < 25 and 0 < np.nanmedian(errors) <= 1:
        if times.min() > MJD_ZERO_JD:
            return _renamed(frame, "time", "hjd" if "mag_err" in frame else "jd")
        if 40_000 < times.min() <= times.max() < 80_000:
            return _renamed(frame, "time", "mjd")
        if "mag_err" in frame and -2000 < times.min() < times.max() - 100 < 15_000:
            return _renamed(frame, "time", "hjd", "HJD-2450000")
    raise NoHeaderError("its numbers are not a date, a magnitude and an error")


def _layout_of(spellings: Collection[str]) -> Layout:
    return next(layout for layout in LAYOUTS if layout.fits(spellings))


def _renamed(frame: pd.DataFrame, old: str, new: str, heading: str | None = None) -> pd.DataFrame:
    frame = frame.drop(columns=new, errors="ignore").rename(columns={old: new})
    frame.attrs[new] = heading or new
    return frame


def _atlas(frame: pd.DataFrame) -> pd.DataFrame:
    """An exposure's name starts with its telescope and camera."""
    frame.attrs |= dict.fromkeys(("total_flux", "total_flux_err"), "(uJy)")
    return frame.assign(camera=texts(frame["camera"]).str[:3]) if "camera" in frame else frame


def _ztf_forced(frame: pd.DataFrame) -> pd.DataFrame:
    position = re.findall(r"Requested input (?:R\.A|Dec)\. *= *([-+.\d]+)", frame.attrs.get(TITLE, ""))
    return frame.assign(ra=position[0], dec=position[1]) if len(position) == 2 else frame


def _aavso_archive(frame: pd.DataFrame) -> pd.DataFrame:
    """Observers type the star's name in any case."""
    return frame.assign(object_id=texts(frame["object_id"]).str.upper()) if "object_id" in frame else frame


def _aavso_report(frame: pd.DataFrame) -> pd.DataFrame:
    return _renamed(frame, "time", "hjd" if re.search("(?i)#DATE *= *HJD", frame.attrs.get(TITLE, "")) else "jd")


def _gaia(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame if "mag" in frame else _row_for_each_band(frame)
    frame.attrs["bjd"] = _GAIA_TIME
    if "flux" in frame and "flux_error" in frame:
        return frame.assign(mag_err=MAG_PER_RELATIVE_FLUX * numbers(frame["flux_error"])[0] / numbers(frame["flux"])[0])
    return frame


def _space_photometry(frame: pd.DataFrame) -> pd.DataFrame:
    mission = _mission(frame)
    if not frame.columns.isin(TIMES).any():
        if not mission or numbers(frame["time"])[0].max(initial=0, where=frame["time"].notna().to_numpy()) > 15_000:
            raise UnreadableError(
                "time and flux do not say what they hold: name them btjd or bkjd and flux for TESS or Kepler, "
                "or else mjd, jd, hjd or bjd and, if it is no difference, total_flux"
            )
        frame = _renamed(frame, "time", "btjd" if mission == "TESS" else "bkjd")
    name = min((name for name in _SPACE_FLUXES if name in frame), key=lambda name: frame[name].isna().all())
    flux, error = frame[name], frame.reindex(columns=[f"{name}err"]).iloc[:, 0]
    (values, is_invalid), njy = numbers(flux), mag_to_njy(np.array(_ZERO_POINTS_MAG[mission or "TESS"]))
    if "header_mag" in frame and (level := pd.Series(values).median()) > 0:  # the flux may have been normalized
        njy = mag_to_njy(numbers(frame["header_mag"])[0]) / level
    total_flux = pd.Series(values * njy, frame.index)
    frame = frame.assign(
        total_flux=total_flux.astype(object).mask(is_invalid, flux) if is_invalid.any() else total_flux,
        total_flux_err=numbers(error)[0] * njy,
    )
    return frame if "band" in frame else frame.assign(band=mission or "")


def _mission(frame: pd.DataFrame) -> str | None:
    """From the header or the dates' offset. Lightkurve's CSV has neither, but the two have no cadence in common."""
    said = " ".join((*(heading_of(frame, name) for name in TIMES if name in frame), *frame.get("mission", [])[:1]))
    for mission, signs in (("TESS", "tess|btjd|2457000"), ("Kepler", "kepler|k2|bkjd|2454833")):
        if re.search(signs, said.lower()):
            return mission
    times = numbers(frame[next(name for name in (*TIMES, "time") if name in frame)])[0]
    steps_s = np.diff(np.unique(times[np.isfinite(times)])) * 86400
    for mission, cadences_s in _CADENCES_S.items():
        if steps_s.size and np.isclose(np.median(steps_s), cadences_s, rtol=0.005).any():
            return mission
    return None


def _names_by_band(bands: Collection[str], patterns: Mapping[str, str]) -> dict[str, str]:
    return {
        spelt.format(band=band.lower()): f"{name} of {band}"
        for band in bands
        for name, spellings in patterns.items()
        for spelt in spellings.split()
    }


def _row_for_each_band(frame: pd.DataFrame) -> pd.DataFrame:
    """From columns named as in "mag of g"."""
    shared, parts = [name for name in frame.columns if " of " not in name], []
    bands = [name.removeprefix("mag of ") for name in frame.columns if name.startswith("mag of ")]
    is_given = np.array([texts(frame[f"mag of {band}"]) != "" for band in bands])
    is_given[0] |= ~is_given.any(axis=0)  # so that a row with no magnitude is counted, once
    for band, has_band in zip(bands, is_given, strict=True):
        own = {name: name.partition(" of ")[0] for name in frame.columns if name.endswith(f" of {band}")}
        part = frame[[name for name in shared if name not in own.values()] + list(own)].rename(columns=own)
        if REJECTED in own.values():
            part[REJECTED] = (FLAGS(part[REJECTED])[0] == 1) | frame.get(REJECTED, False)
        spelt = re.search(band, re.sub("(?i)mag(nitude)?", "", heading_of(frame, f"mag of {band}")), re.IGNORECASE)
        part = part.assign(band=band if band.isupper() or not spelt else spelt[0])
        parts.append(part[has_band])
    rows: pd.DataFrame = pd.concat(parts)
    rows.attrs = dict(frame.attrs)
    for name in _BAND_COLUMNS:
        units = {note(heading) for ours, heading in frame.attrs.items() if f"{name} of " in str(ours)}
        if len({"mmag" in unit for unit in units}) > 1:
            raise UnreadableError(f"its bands give {name} in different units")
        rows.attrs[name] = f"{name} ({max(units)})" if units else heading_of(frame, name)
    return rows


_GAIA_NAMES = _names_by_band(("G", "BP", "RP"), _GAIA_COLUMNS)
_BAND_NAMES = _names_by_band(_BANDS, _BAND_COLUMNS) | {"v": "mag of v"}
_SPACE_NAMES = {spelt: spelt for name in _SPACE_FLUXES for spelt in (name, f"{name}err")}
_SPACE_NAMES |= {"mission": "mission", "maginheader": "header_mag"}
_SPACE_BITS = 1 | 2 | 4 | 8 | 32 | 128 | 256 | 1 << 14 | 1 << 16 | 1 << 20  # lightkurve's default for either mission

LAYOUTS = (
    Layout(
        "ATLAS (ask for reduced images)",
        ("ujy", "dujy", _DATES),
        names={"ujy": "total_flux", "dujy": "total_flux_err", "f": "band", "obs": "camera"},
        good_ranges={  # those that its makers advise
            **{"dujy": (0, 10_000), "err": (0, 0), "x": (100, 10_460), "y": (100, 10_460), "maj": (1.6, 5)},
            **{"min": (1.6, 5), "apfit": (-1, -0.1), "mag5sig": (17, _INF), "sky": (17, _INF)},
        },
        adapt=_atlas,
        half_exposure_s=15,
        may_hold_differences=True,
    ),
    Layout(
        "ZTF's forced-photometry service",
        ("forcediffimflux", "zpdiff", _DATES),
        names={"zpdiff": "magzpsci", "nearestrefmag": "magnr", "dnearestrefsrc": "distnr"},
        good_ranges={"infobitssci": (0, 2**25 - 1), "scisigpix": (-_INF, 25), "sciinpseeing": (-_INF, 4)},
        adapt=_ztf_forced,
    ),
    Layout(
        "Rubin's forced photometry",
        ("psfflux", "psfdiffflux forcedsourceid objectid", "expmidptmjd midpointmjdtai"),
        lacks="scienceflux diasourceid",
        names={"psfflux": "total_flux", "psffluxerr": "total_flux_err"},
        flags="psffluxflag invalidpsfflag pixelflagsbad pixelflagsedge pixelflagsnodata pixelflagssaturatedcenter "
        "pixelflagscrcenter pixelflagssuspectcenter",
        may_hold_differences=True,
    ),
    Layout(
        "Gaia, a row for each band",
        ("transitid rejectedbyphotometry rejectedbyvariability", "time", "mag"),
        names={"time": "bjd", "fluxerror": "flux_error"},
        flags="rejectedbyphotometry rejectedbyvariability",
        adapt=_gaia,
    ),
    Layout(
        "Gaia, a row for each transit",
        ("gtransittime timeg", "gtransitmag gmag"),
        names=_GAIA_NAMES | {"source": "source_id"},
        flags="rejectedbyphotometry",
        adapt=_gaia,
    ),
    Layout("Gaia Science Alerts", ("averagemag", _DATES), names={"averagemag": "mag"}),
    Layout("AAVSO", ("validationflag", _DATES, _TOTALS), bad_words={"validationflag": "t y"}, adapt=_aavso_archive),
    Layout("AAVSO's reports", ("date", "mag", "merr", "filt", "mtype"), lacks=_DATES, adapt=_aavso_report),
    Layout("ASAS-SN", ("camera", "quality", _DATES, _TOTALS), bad_words={"quality": "b"}),
    Layout("ZTF's archive, with names added", ("objectid", "oid", "catflags", _DATES, "mag"), names={"oid": "origin"}),
    *(
        Layout(
            "TESS, Kepler or lightkurve",
            telltales,
            lacks=_OTHER_BRIGHTNESSES + lacks,
            names=_SPACE_NAMES,
            bad_bits={"quality": _SPACE_BITS, "sapquality": _SPACE_BITS},
            adapt=_space_photometry,
            may_hold_differences=True,
        )
        for telltales, lacks in (
            (("pdcsapflux sapflux", f"time {_DATES}"), ""),
            (("flux", "btjd btjd0 bkjd bkjd0 bjd0 bjdtdb0 timeasbmjd"), ""),
            (("flux", "cadenceno mission", _DATES), ""),
            (("flux", "time"), f" wavelength wave {_DATES}"),
        )
    ),
    *(
        Layout(
            "A column for each band",
            (" ".join(spelt for spelt, name in names.items() if name.startswith("mag of")), _DATES),
            lacks=f"{_OTHER_BRIGHTNESSES} flux magcorr magpsfcorr",
            names=names,
            adapt=_row_for_each_band,
        )
        for names in (
            _BAND_NAMES,
            _BAND_NAMES | {band: f"mag of {band}" for band in "gri"},
        )  # a last resort
    ),
    Layout("A plain table"),
)
