"""The headings that people and services give to the columns that we read."""

from rochelobe.schemas.alerts import rubin, ztf
from rochelobe.schemas.tables.headings import spelling

# Best first, should a table have several.
TIMES = ("bjd", "bmjd", "hjd", "hmjd", "jd", "midpointMjdTai", "mjd")
# These may name the star, or only number the rows.
LOOSE_IDS = ("object", "star", "target", "name", "source_id", "id")
# Each holds a flag, or else the limiting magnitude.
LIMITS = ("is_limit", "limit", "limit_mag")
# Beside any of these, `mag` is likely to be measured on a difference image.
SIGNS_OF_DIFFERENCES = ("magpsf", "isdiffpos", "magnr", "diffmaglim", "forcediffimflux", "psfFlux", "unforced_mag")
CORRECTED_MAGS = ("magpsf_corr", "mag_corr")

_SPELLINGS = {
    "object_id": "objectid oid diaobjectid objid starid targetid objectname objname starname targetname ztfid",
    "source_id": "sourceid sourcename",
    "band": "bandname band filter filtercode filtername passband bandpass filt fid filterid",
    "bjd": "bjd bjdtdb",
    "bmjd": "bmjd bmjdtdb timeasbmjd",
    "hjd": "hjd hjdutc jdhel",
    "hmjd": "hmjd mhjd",
    "jd": "jd jdutc obsjd juliandate",
    "mjd": "mjd mjdutc obsmjd mjdobs timeasmjd",
    "time": "time date phase",
    "mag": "mag magnitude",
    "mag_err": "magerr magerror magnitudeerror magnitudeerr emag dmag errmag merr sigmamag err error uncertainty",
    "corrected_err": "sigmapsfcorrext emagcorrext",
    "total_flux": "totalflux fluxnjy",
    "total_flux_err": "totalfluxerr fluxerrnjy fluxerr",
    "is_limit": "islimit isupperlimit upperlimit upperlim uplim ul lmag fainterthan nondetection",
    "limit_mag": "limitmag limitingmag limitingmagnitude limmag maglim maglimit",
    "detected": "detected isdetection detection",
    "status": "dtag status kind type flag",
    "period_days": "perioddays period",
    "ra": "ra radeg raj2000 raicrs objra",
    "dec": "dec decl decdeg dej2000 decj2000 deicrs objdec",
    "wavelength": "wavelength wavelengthangstrom wave",
}
_AS_SPELT = (
    *(*TIMES, *LOOSE_IDS, *LIMITS, *SIGNS_OF_DIFFERENCES, *CORRECTED_MAGS),
    *(name for name in (*ztf.WANTED.columns, *rubin.WANTED.columns) if name != "fid"),
    *("catflags", "diaForcedSourceId", "spectrum_id", "flux", "ivar"),
)
NAMES = {spelt: name for name, spellings in _SPELLINGS.items() for spelt in spellings.split()} | {
    spelling(name): name for name in _AS_SPELT
}
