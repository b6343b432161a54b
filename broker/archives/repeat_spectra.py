"""One row a star, where an archive holds several spectra of it."""

from array import array
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy.spatial import KDTree

from rochelobe.schemas.astro.positions import direction
from rochelobe.schemas.rows import Row, kind_of
from rochelobe.schemas.tag_kinds import CV

SAME_STAR_ARCSEC = 3  # about a fibre's width


def one_per_star(rows: Iterable[Row], wants: Callable[[Row], bool]) -> Iterator[Row]:
    """The wanted rows, but of a star's spectra only the likeliest to be a CV's, with a count of them all."""
    ids: list[str] = []
    places, is_candidate = array("d"), array("b")
    wanted: dict[int, Row] = {}
    for row in rows:
        if kind_of(row) == CV.name and row["ra_deg"] is not None:
            if wants(row):
                wanted[len(ids)] = row
            ids.append(row["spectrum_id"])
            places.extend((row["ra_deg"], row["dec_deg"]))
            is_candidate.append(row["label"] in CV.labels)
        elif wants(row):
            yield row
    tree = KDTree(direction(*np.reshape(places, (-1, 2)).T))
    taken: set[int] = set()
    stars: dict[int, list[int]] = {}
    for best in sorted(wanted, key=lambda index: -wanted[index]["probabilities"].get("cv_candidate", -1)):
        if best not in taken:
            near = tree.query_ball_point(tree.data[best], np.radians(SAME_STAR_ARCSEC / 3600), return_sorted=True)
            stars[best] = [index for index in near if index not in taken]
            taken.update(near)
    for best, spectra in sorted(stars.items()):
        distinct = {ids[index]: is_candidate[index] for index in spectra}  # a file may be given twice
        yield {
            **wanted[best],
            "n_spectra": len(distinct),
            "n_cv_spectra": sum(distinct.values()),
            "other_spectrum_ids": ", ".join(other for other in distinct if other != ids[best]),
        }
