"""The Python examples of a page run in order, in one namespace, as a reader would type them."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"
PAGES = {"tables.md": (), "python.md": (), "host-brokers.md": ("antares_devkit", "ampel")}  # and the extras they need
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search((DOCS / page).read_text("utf-8"))])
def test_the_examples_run(page, tmp_path, monkeypatch):
    for module in PAGES[page]:
        pytest.importorskip(module)
    monkeypatch.chdir(tmp_path)
    text, namespace = (DOCS / page).read_text("utf-8"), {"__name__": "example"}
    for example in EXAMPLE.finditer(text):
        lines_above = "\n" * text.count("\n", 0, example.start(1))  # so that a traceback names the page's line
        exec(compile(lines_above + example[1], DOCS / page, "exec"), namespace)
