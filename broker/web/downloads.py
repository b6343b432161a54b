"""A view of the page as a table, with one row an object."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from rochelobe.broker.kafka.subscription import Tag
from rochelobe.schemas.rows import is_withdrawn, kind_of
from rochelobe.schemas.tag_kinds import CV, ECLIPSING_CV, MORPHOLOGY, OUTBURST

MEDIA_TYPES = {"csv": "text/csv", "vot": "application/x-votable+xml"}


def table_bytes(objects: Iterable[Sequence[Tag]], ending: str) -> bytes:
    from rochelobe.broker.display.tag_table import table_file  # astropy takes longer to import than the page to start

    with tempfile.TemporaryDirectory() as folder:
        with table_file(path := Path(folder, f"tags.{ending}")) as table:
            for tags in objects:
                table.add(_one_row(tags))
        return path.read_bytes()


def _one_row(tags: Sequence[Tag]) -> Tag:
    """A star's morphology tag if that stands, with what its other standing tags add."""
    row, *others = sorted(
        tags, key=lambda tag: (is_withdrawn(tag), kind_of(tag) != MORPHOLOGY.name, kind_of(tag) == CV.name)
    )
    for other in (tag for tag in others if not is_withdrawn(tag)):
        row = other | {name: value for name, value in row.items() if value is not None}
        if kind_of(other) == OUTBURST.name:
            chance = other["probabilities"].get(other["label"])
            row |= {"cv_label": other["label"], "cv_probability": chance, "outbursts": other["outbursts"]}
    is_paired = any(tag["label"] in ECLIPSING_CV.labels for tag in tags)
    return row | {"has_cv_spectrum": True} if is_paired else row
