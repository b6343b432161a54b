"""The headings that people and services give to the columns that we read."""

from rochelobe.schemas.alerts import rubin, ztf
from rochelobe.schemas.tables.headings import spelling

# Best first, should a table have several.
TIMES = ("bjd", "bmjd", "btjd", "bkjd", "hjd", "hmjd", "jd", "midpointMjdTai", "mjd")
SCALES = ("tdb", "utc", "ut", "tt", "tai", "tcb")
# These may name the star, or only number the rows.
LOOSE_IDS = ("object", "star", "target", "name", "source_id", "id")
# Each holds a flag, or else the limiting magnitude. A table may have several, so each keeps its name.
LIMITS = (
    *("is_limit", "is_upper_limit", "upper_limit", "upperlim", "uplim", "ul", "l_mag", "fainter_than", "non_detection"),
    *("limit", "limit_mag", "limiting_mag", "limiting_magnitude", "lim_mag", "mag_lim", "mag_limit"),
)
DETECTIONS = ("detected", "is_detection", "detection")
STATUSES = {spelt: f"status {spelt}" for spelt in ("dtag", "status", "kind", "type", "obstype", "flag", "flags")}
# Rows that differ in one of these may differ in their zero point.
ORIGINS = ("survey", "telescope", "instrument", "camera", "observer", "field", "sector", "origin")
# Beside any of these, `mag` is likely to be measured on a difference image.
SIGNS_OF_DIFFERENCES = ("magpsf", "isdiffpos", "magnr", "diffmaglim", "forcediffimflux", "psfFlux", "unforced_mag")
CORRECTED_MAGS = ("magpsf_corr", "mag_corr")
ZTF_BANDS = {"1": "g", "2": "r", "3": "i", "zg": "g", "zr": "r", "zi": "i"}

_SPELLINGS = {
    "object_id": "objectid oid diaobjectid objid starid targetid objectname objname starname targetname ztfid",
    "source_id": "sourceid sourcename",
    "band": "bandname band filter filtercode filtername passband bandpass filt fid filterid",
    "bjd": "timebjd barycentricjuliandate",
    "bmjd": "timeasbmjd",
    "btjd": "tbjd tjd timebtjd",
    "hjd": "jdhel timehjd heliocentricjuliandate",
    "hmjd": "mhjd",
    "jd": "obsjd juliandate jdmid timejd",
    "mjd": "obsmjd mjdobs mjdmid timemjd modifiedjuliandate timeasmjd",
    "midpointMjdTai": "expmidptmjd",
    "time": "time date phase",
    "mag": "mag magnitude",
    "mag_err": "magerr magerror magnitudeerror magnitudeerr emag dmag errmag merr sigmamag "
    "err error uncertainty uncert",
    "corrected_err": "sigmapsfcorrext emagcorrext",
    "total_flux": "totalflux fluxnjy",
    "total_flux_err": "totalfluxerr fluxerrnjy fluxerr",
    "observer": "observercode obscode",
    "field": "fieldid",
    "sector": "quarter campaign",
    "origin": "measurementmethod mtype",
    "header_id": "objectinheader",
    "period_days": "perioddays period",
    "ra": "ra radeg raj2000 raicrs objra coordra rainheader",
    "dec": "dec decl decdeg dej2000 decj2000 deicrs objdec coorddec decinheader",
    "wavelength": "wavelength wavelengthangstrom wave",
}
_AS_SPELT = (
    *(*LOOSE_IDS, *LIMITS, *DETECTIONS, *ORIGINS, *SIGNS_OF_DIFFERENCES, *CORRECTED_MAGS),
    *(name for name in (*ztf.WANTED.columns, *rubin.WANTED.columns) if name != "fid"),
    *("catflags", "diaForcedSourceId", "spectrum_id", "flux", "ivar"),
)
NAMES = {
    **{f"{name.lower()}{scale}{offset}": name for offset in ("", "0") for name in TIMES for scale in ("", *SCALES)},
    **{spelt: name for name, spellings in _SPELLINGS.items() for spelt in spellings.split()},
    **{spelling(name): name for name in _AS_SPELT},
    **STATUSES,
}
