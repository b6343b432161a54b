"""The pages. Jinja escapes all that they show, and the browser is told to run and fetch nothing but our own files."""

import math
from collections.abc import Collection
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from flask import Flask, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from rochelobe.broker.config import Config
from rochelobe.broker.display import wording
from rochelobe.broker.display.ephemeris import next_eclipses
from rochelobe.broker.display.printing import probability
from rochelobe.broker.display.sketches import line_name, sketch
from rochelobe.broker.display.standing import find_entries, standing, why_never_stored
from rochelobe.broker.kafka.subscription import Tag, is_withdrawn, kind_of
from rochelobe.broker.state.store import Store
from rochelobe.broker.status import read_status
from rochelobe.broker.web.index import PAGE_SIZE, Query, TagIndex
from rochelobe.broker.web.positions import parse_position
from rochelobe.broker.web.watching import CachedStatus, TagReader
from rochelobe.schemas.astro.positions import direction, separation_deg
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.tag_kinds import TAG_LABELS

ECLIPSES_SHOWN = 6

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


class Site:
    """One installation as the page shows it."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._resources = ExitStack()
        self.index = self._resources.enter_context(closing(TagIndex()))
        self.reader = self._resources.enter_context(closing(TagReader(config, self.index)))
        self._status = CachedStatus(lambda: read_status(config, self._store))

    def close(self) -> None:
        self._resources.close()

    @cached_property
    def _store(self) -> Store:
        """Opened on first use, since the gallery needs no Redis."""
        return self._resources.enter_context(closing(Store(self.config)))

    def gallery(self) -> ResponseReturnValue:
        query = _query()
        return render_template("gallery.html", query=query, page=self.index.gallery(query), counts=self.index.counts())

    def search(self) -> ResponseReturnValue:
        query = _query()
        if not query.q:
            return redirect(url_for("gallery"))
        if self.index.histories(query.q) or self._standings(query.q)[0]:
            return redirect(url_for("one_object", id=query.q))
        try:
            centre = parse_position(query.q)
        except RochelobeError as error:
            abort(400, str(error))
        if centre:
            page = self.index.near(*centre, query.radius / 3600, query.page)
        elif not (page := self.index.starting_with(query.q, query.page)).total:
            return redirect(url_for("one_object", id=query.q))
        return render_template("search.html", query=query, page=page, centre=centre)

    def one_object(self) -> ResponseReturnValue:
        name = request.args.get("id", "")
        if histories := self.index.histories(name):  # found in any letter case
            latest = histories[0][0].tag
            name = next(
                known
                for known in (latest.get("object_id"), latest.get("spectrum_id"))
                if known and known.lower() == name.lower()
            )
        standings, fault = self._standings(name)
        causes = why_never_stored(self.config)
        page = render_template(
            "object.html", name=name, histories=histories, standings=standings, fault=fault, causes=causes
        )
        return page, 200 if histories or standings else 503 if fault else 404

    def health(self) -> ResponseReturnValue:
        return render_template("health.html", report=self._status.get(), counts=self.index.counts())

    def picture(self, tag: Tag) -> Markup:
        """A pair's own tag has none, so it shows its star's."""
        if kind_of(tag) == "eclipsing_cv":
            tags = (history[0].tag for history in self.index.histories(tag["object_id"]))
            tag = next((other for other in tags if other.get("fold") and other["survey"] == tag["survey"]), tag)
        return Markup(sketch(tag))

    def _standings(self, name: str) -> tuple[list[list[str]], str | None]:
        """What Redis says of each object of this name, or why it cannot."""
        try:
            return [standing(entry, self.config) for entry in find_entries(self._store, name)], None
        except RochelobeError as error:
            return [], str(error)


def create_app(site: Site, hosts: Collection[str] | None) -> Flask:
    """`hosts` are the names by which the page may be asked for; None allows any."""
    app = Flask(__name__)
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    for path, view in {
        "/": site.gallery,
        "/search": site.search,
        "/object": site.one_object,
        "/health": site.health,
    }.items():
        app.add_url_rule(path, view_func=view)
    app.jinja_env.globals |= {"site": site, "labels": TAG_LABELS, "url_with": _url_with}
    app.jinja_env.filters |= _FILTERS

    @app.before_request
    def check_host() -> Response | None:
        # Another site could otherwise point its own name at loopback, and read the page through a visitor's browser.
        if hosts is not None and _without_port(request.host.lower()) not in hosts:
            return Response("This name is not one of the page's: see --allow-host.\n", 421, mimetype="text/plain")
        return None

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def show_error(error: HTTPException) -> ResponseReturnValue:
        return render_template("error.html", error=error), error.code or 500, error.get_headers()

    return app


def _without_port(host: str) -> str:
    name, _, port = host.rpartition(":")
    return (name if name and port.isdecimal() else host).strip("[]")


def _query() -> Query:
    try:
        return Query.model_validate({name: value for name, value in request.args.items() if value.strip()})
    except ValidationError as error:
        abort(400, "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors()))


def _url_with(**changes: Any) -> str:
    """This page's address with some of its query changed, from the first page of results."""
    kept: dict[str, Any] = {name: value for name, value in request.args.items() if value and name in Query.model_fields}
    return url_for(request.endpoint or "gallery", **(kept | {"page": None} | changes))


def _arcsec_from(tag: Tag, centre: tuple[float, float]) -> float:
    return 3600 * float(separation_deg(direction(*centre), direction(tag["ra_deg"], tag["dec_deg"])))


_FILTERS: dict[str, Any] = {
    "arcsec_from": _arcsec_from,
    "eclipse_error": wording.eclipse_error,
    "facts": wording.facts,
    "grouped": "{:,}".format,
    "in_words": wording.label_in_words,
    "is_withdrawn": is_withdrawn,
    "kind": kind_of,
    "line_name": line_name,
    "next_eclipses": lambda tag: next_eclipses(tag, datetime.now(UTC), ECLIPSES_SHOWN),
    "pages": lambda total: math.ceil(total / PAGE_SIZE),
    "position": wording.position,
    "probability": probability,
    "utc": "{:%Y-%m-%d %H:%M:%S}".format,
    "worded": lambda counts: [(wording.label_in_words(name), count) for name, count in counts.items()],
}
