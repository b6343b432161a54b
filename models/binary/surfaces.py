"""The compiled part of the model: two Roche surfaces, their temperatures, and what an observer sees of them.

Lengths are in semi-major axes. Each star has its own frame, with the companion on the x axis and the orbit's pole on
z, and `q` is the companion's mass over its own. numba renews a cached loop only when its own file changes, so the
loops that call one another share this file.
"""

from collections.abc import Callable
from math import atan, cos, exp, pi, sin, sqrt
from typing import NamedTuple, ParamSpec, TypeVar, cast

import numba
import numpy as np

from rochelobe.schemas.arrays import Floats

P = ParamSpec("P")
R = TypeVar("R")

RINGS = 26  # about the line of centres, which makes some 860 elements a star
CROWDING = 0.6
X, Y, Z, NX, NY, NZ, AREA, SIZE, GLOW, HEAT = range(10)  # the last two are its own and the received flux, as T^4
T_K, RADIUS, GRAVITY_DARKENING, ALBEDO = range(4)
SPOT_STAR, SPOT_X, SPOT_Y, SPOT_Z, SPOT_RADIUS, SPOT_RATIO = range(6)
HC_OVER_K_NM = 1.438777e7
BAND_SPREAD = 0.08  # the standard deviation of a passband's wavelengths, over their mean
BOLOMETRIC_LIMB_DARKENING = 0.5
MAX_STALE_TIDE = 2e-4  # an eccentric pair is rebuilt when (radius / separation)^2 has changed by this much


def _compiled(function: Callable[P, R]) -> Callable[P, R]:
    return cast(Callable[P, R], numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function))


class Surface(NamedTuple):
    """A column for each element. The first quarter has positive y and z, and the others mirror it."""

    elements: Floats
    q: float
    separation: float
    level: float  # of the potential
    neck: float  # x of the inner Lagrangian point
    polar_radius: float
    reach: float  # no part is further from the centre
    radius: float  # of a sphere of the same volume


@_compiled
def potential(x: float, y: float, z: float, q: float, separation: float) -> tuple[float, float, float, float]:
    """The Roche potential, which rises inwards, and its gradient. The star turns once in an orbit."""
    own = 1 / sqrt(x * x + y * y + z * z)
    other = 1 / sqrt((x - separation) ** 2 + y * y + z * z)
    own_pull, other_pull, fall = own**3, q * other**3, q / separation**2
    return (
        own + q * other - fall * x + (1 + q) * (x * x + y * y) / 2,
        (1 + q - own_pull) * x - other_pull * (x - separation) - fall,
        (1 + q - own_pull - other_pull) * y,
        -(own_pull + other_pull) * z,
    )


@_compiled
def lagrangian_point(q: float, separation: float, low: float, high: float) -> tuple[float, float]:
    """The x between these at which gravity vanishes, and the potential there."""
    for _ in range(30):
        x = (low + high) / 2
        level, slope, _, _ = potential(x, 0.0, 0.0, q, separation)
        low, high = (x, high) if slope < 0 else (low, x)
    return x, level


@_compiled
def _distance_to_surface(x: float, y: float, z: float, q: float, separation: float, level: float, r: float) -> float:
    """Along a unit vector, from an `r` inside. The potential is convex, so Newton's steps never overshoot."""
    for _ in range(30):
        here, gx, gy, gz = potential(r * x, r * y, r * z, q, separation)
        step = (level - here) / (gx * x + gy * y + gz * z)
        r += step
        if step < 1e-4 * r:
            break
    return r


@_compiled
def _neck_radius(neck: float, y: float, z: float, q: float, level: float) -> float:
    r = 1e-4
    for _ in range(6):
        here, _, gy, gz = potential(neck, r * y, r * z, q, 1.0)
        r = sqrt(max(r * r + 2 * r * (level - here) / (gy * y + gz * z), 1e-8))
    return r


@_compiled
def _mesh(q: float, separation: float, level: float, neck: float, in_contact: bool) -> Surface:
    counts = [max(1, round(RINGS / 2 * sin(pi * (ring + 0.5) / RINGS))) for ring in range(RINGS)]
    elements = np.zeros((10, 4 * sum(counts)))
    polar_radius = _distance_to_surface(0.0, 0.0, 1.0, q, separation, level, 1 / level)
    wide = _neck_radius(neck, 1.0, 0.0, q, level) if in_contact else 1e-9
    tall = _neck_radius(neck, 0.0, 1.0, q, level) if in_contact else 1e-9
    index, reach, volume = 0, 0.0, 0.0
    for ring in range(RINGS):
        turn, middle, width = pi / 2 / counts[ring], (ring + 0.5) / RINGS, 1 / RINGS
        if in_contact:  # seen from the centre the neck is foreshortened, so the rings crowd towards it
            width *= 1 - CROWDING * (1 - middle) * (1 - 3 * middle)
            middle *= 1 - CROWDING * (1 - middle) ** 2
        for place in range(counts[ring]):
            across, up = cos(turn * (place + 0.5)), sin(turn * (place + 0.5))
            opening = atan(1 / (neck * sqrt((across / wide) ** 2 + (up / tall) ** 2)))
            step, x = (pi - opening) * width, cos(opening + (pi - opening) * middle)
            sideways = sqrt(1 - x * x)
            y, z = sideways * across, sideways * up
            r = _distance_to_surface(x, y, z, q, separation, level, polar_radius)
            _, gx, gy, gz = potential(r * x, r * y, r * z, q, separation)
            gravity = sqrt(gx * gx + gy * gy + gz * gz)
            area = r * r * sideways * step * turn * gravity / -(gx * x + gy * y + gz * z)
            if ring == RINGS - 1 or (ring == 0 and not in_contact):
                area *= 11 / 12  # the midpoint rule's correction at a pole
            values = (r * x, r * y, r * z, -gx / gravity, -gy / gravity, -gz / gravity, area, sqrt(area), gravity)
            for row in range(len(values)):
                elements[row, index] = values[row]
            volume -= 2 * area * r * (y * gy + z * gz) / gravity  # by Gauss, in a form that an open neck leaves true
            index, reach = index + 1, max(reach, r)
    return Surface(elements, q, separation, level, neck, polar_radius, 1.04 * reach, (volume * 0.75 / pi) ** (1 / 3))


@_compiled
def surface(q: float, separation: float, radius: float, fillout: float) -> Surface:
    """A star of this volume radius, or its whole lobe if that is smaller; or its side of a common envelope."""
    neck, inner = lagrangian_point(q, separation, 0.0, separation)
    if fillout > 0:
        outer = max(lagrangian_point(q, 1.0, 1.0, 2.0)[1], lagrangian_point(q, 1.0, -2.0, 0.0)[1])
        return _mesh(q, 1.0, inner - fillout * (inner - outer), neck, fillout > 0)
    level = inner if radius >= neck else max(inner, 1 / radius + q / separation + (1 + q) * radius**2 / 3)
    for _ in range(5):
        star = _mesh(q, separation, level, neck, fillout > 0)
        miss = star.radius / min(radius, neck) - 1
        if abs(miss) < 1e-3 or (miss < 0 and level == inner):
            break
        level = max(inner, level + miss * (1 / radius - 2 / 3 * (1 + q) * radius**2))
    return star


@_compiled
def equator(star: Surface, angles: Floats) -> Floats:
    """The distance to the surface, or to the plane of the neck, at these angles from the companion."""
    radii = np.empty(len(angles))
    for i in range(len(angles)):
        x, y = cos(angles[i]), sin(angles[i])
        if (
            x * star.reach * 1.2 > star.neck
            and potential(star.neck, star.neck * y / x, 0.0, star.q, star.separation)[0] >= star.level - 1e-9
        ):
            radii[i] = star.neck / x
        else:
            radii[i] = _distance_to_surface(x, y, 0.0, star.q, star.separation, star.level, star.polar_radius)
    return radii


@_compiled
def _darken(elements: Floats, t_k: float, exponent: float) -> None:
    """Turn gravity into flux (von Zeipel's law), and fill in the mirrored quarters."""
    quarter = elements.shape[1] // 4
    area, power = 0.0, 0.0
    for i in range(quarter):
        elements[GLOW, i] **= exponent
        area += elements[AREA, i]
        power += elements[AREA, i] * elements[GLOW, i]
    for i in range(quarter):
        elements[GLOW, i] *= t_k**4 * area / power
    for copy in range(1, 4):
        for row in range(HEAT):
            flips = (copy % 2 == 1 and row in (Y, NY)) or (copy > 1 and row in (Z, NZ))
            for i in range(quarter):
                elements[row, copy * quarter + i] = -elements[row, i] if flips else elements[row, i]


@_compiled
def _irradiate(star: Surface, source: Surface, albedo: float) -> None:
    own, other, u = star.elements, source.elements, BOLOMETRIC_LIMB_DARKENING
    quarter = own.shape[1] // 4
    for i in range(quarter):
        # In the source's frame.
        x, y, z, nx, ny, nz = star.separation - own[X, i], -own[Y, i], own[Z, i], -own[NX, i], -own[NY, i], own[NZ, i]
        if x * nx + y * ny + z * nz > source.reach:
            continue
        received = 0.0
        for j in range(other.shape[1]):
            dx, dy, dz = x - other[X, j], y - other[Y, j], z - other[Z, j]
            nearness = 1 / sqrt(dx * dx + dy * dy + dz * dz + other[AREA, j] / 8)
            leaving = max(0.0, dx * other[NX, j] + dy * other[NY, j] + dz * other[NZ, j]) * nearness
            arriving = max(0.0, -(dx * nx + dy * ny + dz * nz)) * nearness
            power = (other[GLOW, j] + other[HEAT, j]) * other[AREA, j]
            received += power * leaving * (1 - u + u * leaving) * arriving * nearness * nearness
        for copy in range(4):
            own[HEAT, copy * quarter + i] = albedo * received / (pi * (1 - u / 3))


@_compiled
def _black_body(t_k: float, wavelength_nm: float) -> float:
    """Averaged over a broad band: a cool star shines mostly through its red side."""
    blue, red, steepness = 1 / (1 - BAND_SPREAD), 1 / (1 + BAND_SPREAD), HC_OVER_K_NM / (wavelength_nm * t_k)
    return blue**5 / (exp(steepness * blue) - 1) + red**5 / (exp(steepness * red) - 1)


@_compiled
def _shine(elements: Floats, spots: Floats, number: int, wavelength_nm: Floats) -> Floats:
    """Each element's area times its normal intensity, a row for each wavelength. Spots leave the star's power whole."""
    count = elements.shape[1]
    share, factor = np.zeros(count), np.ones(count)
    plain, spotted = 0.0, 0.0
    for i in range(count):
        r = sqrt(elements[X, i] ** 2 + elements[Y, i] ** 2 + elements[Z, i] ** 2)
        for spot in spots:
            if spot[SPOT_STAR] == number:
                near = (
                    elements[X, i] * spot[SPOT_X] + elements[Y, i] * spot[SPOT_Y] + elements[Z, i] * spot[SPOT_Z]
                ) / r
                inside = 0.5 + (near - cos(spot[SPOT_RADIUS])) / (sin(spot[SPOT_RADIUS]) * pi / RINGS)
                if inside > share[i]:
                    share[i], factor[i] = min(inside, 1.0), spot[SPOT_RATIO] ** 4
        plain += elements[AREA, i] * elements[GLOW, i]
        spotted += elements[AREA, i] * elements[GLOW, i] * (1 + share[i] * (factor[i] - 1))
    light = np.zeros((len(wavelength_nm), count))
    for i in range(count):
        for part, dimmed in ((1 - share[i], 1.0), (share[i], factor[i])):
            if part > 0:
                t_k = sqrt(sqrt(elements[GLOW, i] * dimmed * plain / spotted + elements[HEAT, i]))
                for band in range(len(wavelength_nm)):
                    light[band, i] += part * elements[AREA, i] * _black_body(t_k, wavelength_nm[band])
    return light


@_compiled
def _edge(front: Surface, x: float, y: float, z: float, miss: float, vx: float, vy: float, vz: float) -> float:
    """How far the star's silhouette reaches towards a line of sight, which passes closest at x, y, z, `miss` away.

    The line is hidden if the potential's peak along it is above the surface's level.
    """
    along = 0.0
    for _ in range(3):
        here, gx, gy, gz = potential(x + along * vx, y + along * vy, z + along * vz, front.q, front.separation)
        slope = gx * vx + gy * vy + gz * vz
        pull = max(-(gx * x + gy * y + gz * z), 0.15 / miss)
        step = min(max(slope * miss * miss / pull, -0.4 * miss), 0.4 * miss)
        along += step
        if abs(step) < 0.03 * miss:
            break
    if x + along * vx > front.neck:
        return front.polar_radius
    depth = front.level - here - slope * step / 2
    return min(max(miss / max(1 + depth / pull, 0.1), front.polar_radius), front.reach)


@_compiled
def _eclipse(seen: Floats, back: Floats, front: Surface, separation: float, vx: float, vy: float, vz: float) -> None:
    """Scale `seen` by each element's share in view. The direction of view is given in the front star's frame."""
    for i in range(len(seen)):
        if seen[i] == 0:
            continue
        x, y, z = separation - back[X, i], -back[Y, i], back[Z, i]
        along = x * vx + y * vy + z * vz
        x, y, z = x - along * vx, y - along * vy, z - along * vz
        square, size = x * x + y * y + z * z + 1e-14, back[SIZE, i]
        if square > (max(front.reach, size) + size / 2) ** 2:
            continue
        if front.polar_radius > size and square < (front.polar_radius - size / 2) ** 2:
            seen[i] = 0.0
            continue
        miss = sqrt(square)
        edge = _edge(front, x, y, z, miss, vx, vy, vz)
        # A star smaller than an element is spread out, and made as much more transparent.
        spread = max(edge, size)
        tilt = (-back[NX, i] * x - back[NY, i] * y + back[NZ, i] * z) / miss
        width = size * sqrt(max(1 - tilt * tilt, 0.01))
        hidden = min(max(0.5 + (spread * spread - square - width * width / 4) / (2 * miss * width), 0.0), 1.0)
        seen[i] *= 1 - hidden * (edge / spread) ** 2


@_compiled
def _facing(elements: Floats, vx: float, vy: float, vz: float, cosine: Floats, seen: Floats) -> None:
    """Elements on the limb are averaged over their width, or the mesh would show in the curve."""
    half = pi / RINGS / 2
    for i in range(len(seen)):
        mu = elements[NX, i] * vx + elements[NY, i] * vy + elements[NZ, i] * vz
        cosine[i] = max(mu, 0.0)
        seen[i] = cosine[i] + max(half - abs(mu), 0.0) ** 2 / (4 * half)


@_compiled
def shine(
    stars: Floats, q: float, fillout: float, spots: Floats, limb: Floats, wavelength_nm: Floats, views: Floats
) -> Floats:
    """Flux, a row for each wavelength and a column for each view.

    A view is a separation, and the direction of the observer in star 1's frame. In order of separation they are
    quickest.
    """
    flux = np.zeros((len(wavelength_nm), len(views)))
    built_at, largest = 0.0, 0.0
    for view in range(len(views)):
        separation, vx, vy, vz = views[view, 0], views[view, 1], views[view, 2], views[view, 3]
        if view == 0 or abs((largest / separation) ** 2 - (largest / built_at) ** 2) > MAX_STALE_TIDE:
            pair = (
                surface(q, separation, stars[0, RADIUS], fillout),
                surface(1 / q, separation, stars[1, RADIUS], fillout),
            )
            for number in range(2):
                _darken(pair[number].elements, stars[number, T_K], stars[number, GRAVITY_DARKENING])
            cooler = int(stars[1, T_K] < stars[0, T_K])
            for number in (cooler, 1 - cooler):
                _irradiate(pair[number], pair[1 - number], stars[number, ALBEDO])
            light = [_shine(pair[number].elements, spots, number + 1, wavelength_nm) for number in range(2)]
            built_at, largest = separation, max(pair[0].radius, pair[1].radius)
            cosine, seen = np.empty(light[0].shape[1]), np.empty(light[0].shape[1])
        for number in range(2):
            star, other, own_light = pair[number], pair[1 - number], light[number]
            _facing(star.elements, vx, vy, vz, cosine, seen)
            if vx > 0 and separation * sqrt(max(1 - vx * vx, 0.0)) < star.reach + other.reach:
                _eclipse(seen, star.elements, other, separation, -vx, -vy, vz)
            for band in range(len(wavelength_nm)):
                u, total = limb[number, band], 0.0
                for i in range(len(seen)):
                    total += own_light[band, i] * seen[i] * (1 - u + u * cosine[i])
                flux[band, view] += total
            vx, vy = -vx, -vy
    return flux
