"""The reference pages say what the code does."""

import re
import tomllib
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel, SecretStr

from rochelobe.broker.config import Config, Filter
from rochelobe.filters.triage import Skip
from rochelobe.schemas.avro.writing import own_schema

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def table_under(page, heading):
    section = (ROOT / "docs" / page).read_text().split(f"## {heading}")[1].split("\n## ")[0]
    return {name: rest.split("|")[0].strip() for name, rest in re.findall(r"(?m)^\| `([^`]+)` \|(.*)", section)}


def keys_and_defaults(model, prefix=""):
    for name, field in model.model_fields.items():
        inner = next(iter(get_args(field.annotation)), field.annotation)
        if isinstance(inner, type) and issubclass(inner, BaseModel) and inner is not Filter:
            yield from keys_and_defaults(inner, f"{name}.")
        else:
            default = field.default.get_secret_value() if isinstance(field.default, SecretStr) else field.default
            shown = "" if default in (None, [], {}) else f"`{str(default).lower()}`"
            yield prefix + name, "required" if field.is_required() else shown


def test_every_config_key_is_listed_with_its_default():
    assert table_under("configuration.md", "Keys") == dict(keys_and_defaults(Config))
    assert table_under("filters.md", "Keys").keys() == Filter.model_fields.keys()


@pytest.mark.parametrize(
    ("heading", "kind"),
    [("Morph", "morphology"), ("CV", "cv"), ("Eclipsing", "eclipsing_cv"), ("Outbursts", "outburst")],
)
def test_every_tag_field_is_listed_as_its_schema_describes_it(heading, kind):
    described = {field["name"]: field["doc"] for field in own_schema(f"{kind}_tag")["fields"]}
    listed = table_under("tags.md", "Every kind") | table_under("tags.md", heading)
    if kind == "outburst":
        alike = re.findall(
            r"`(\w+)`", (ROOT / "docs/tags.md").read_text().split("As in a morphology tag")[1].split("|")[0]
        )
        listed |= {name: table_under("tags.md", "Morph")[name] for name in alike}
    assert listed == described


def test_every_skip_is_listed():
    listed = {name for name in table_under("alerts.md", "What becomes") if name.startswith("skipped_")}
    assert listed == {f"skipped_{skip.name}" for skip in Skip}


@pytest.mark.parametrize("page", ["configuration.md", "filters.md"])
def test_the_example_config_is_valid(page):
    example = re.search(r"(?s)```toml\n(.*?)```", (ROOT / "docs" / page).read_text())[1]
    config = Config.model_validate({"kafka": {"bootstrap.servers": "localhost"}} | tomllib.loads(example))
    assert config.streams or config.filters


def test_the_example_filter_runs():
    exec(re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs/filters.md").read_text())[1], scope := {})
    assert [scope["spotted"](tag) for tag in ({"maxima_difference_mag": -0.1}, {"label": "cv_candidate"})] == [
        True,
        False,
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
