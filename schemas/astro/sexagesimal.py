"""An angle written with minutes and seconds."""

import math
import re

_SEXAGESIMAL = re.compile(
    r"([+-]?) ?(\d{1,3})([: hd°]) ?([0-5]?\d(?:\.\d*)?)"
    r"(?:[: m'\u2032] ?([0-5]?\d(?:\.\d*)?|60(?:\.0*)?))?[ms'\"\u2032\u2033]*"
)
_PLAIN = str.maketrans("\N{MINUS SIGN},", "-.")


def sexagesimal_deg(text: str, degrees_per_unit: int) -> float:
    """NaN if it is no such angle. The unit is that of the first number, unless the text marks that as degrees."""
    if not (found := _SEXAGESIMAL.fullmatch(" ".join(text.translate(_PLAIN).lower().split()))):
        return math.nan
    sign, whole, mark, minutes, seconds = found.groups()
    units = int(whole) + float(minutes) / 60 + float(seconds or 0) / 3600
    return (-units if sign == "-" else units) * (1 if mark in "d°" else degrees_per_unit)
