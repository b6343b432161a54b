"""The pages. Jinja escapes all that they show, and the browser is told to run and fetch nothing but our own files."""

import math
import threading
from collections.abc import Collection, Iterable
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from typing import Any

from flask import Flask, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup
from werkzeug.exceptions import BadRequest, HTTPException

from rochelobe.broker.config import Config
from rochelobe.broker.display import wording
from rochelobe.broker.display.ephemeris import next_eclipses
from rochelobe.broker.display.printing import counted, known_as
from rochelobe.broker.display.sketches import line_name, sketch, spectra_sketch
from rochelobe.broker.display.standing import standing, why_never_stored
from rochelobe.broker.kafka.subscription import Tag
from rochelobe.broker.status import read_status
from rochelobe.broker.web import figures
from rochelobe.broker.web.downloads import MEDIA_TYPES, table_bytes
from rochelobe.broker.web.health import health_of
from rochelobe.broker.web.index import PAGE_SIZE, TagIndex, View, chosen_by, near, starting_with
from rochelobe.broker.web.query import RANGES, Query, read_query
from rochelobe.broker.web.watching import CachedStatus, StoreReader, TagReader
from rochelobe.filters.tag_filters import Rule
from rochelobe.schemas.astro.angles import parse_position
from rochelobe.schemas.astro.positions import direction, separation_deg
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.rows import is_new, is_withdrawn, kind_of, probability
from rochelobe.schemas.tag_kinds import CV, ECLIPSING_CV, OUTBURST, TAG_LABELS
from rochelobe.schemas.tags import REASONS_IN_WORDS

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
        self._stored = self._resources.enter_context(closing(StoreReader(config)))
        self._status = CachedStatus(lambda: read_status(config, self._stored.store))
        self._downloading = threading.Lock()

    def close(self) -> None:
        self._resources.close()

    def gallery(self) -> ResponseReturnValue:
        try:
            query, rule = read_query(request.args)
        except RochelobeError as error:  # shown under the form, which keeps what was typed
            return render_template("gallery.html", fault=error), 400
        page = self.index.page(chosen_by(rule, query.sort), query.page)
        counts, lacking = self.index.counts(rule), self.index.lacking(rule)
        return render_template("gallery.html", query=query, page=page, counts=counts, lacking=lacking)

    def search(self) -> ResponseReturnValue:
        query, _ = read_query(request.args)
        if not query.q:
            return redirect(url_for("gallery"))
        if not (self.index.histories(query.q) or self._stored.entries(query.q)[0]):
            view, centre = self._found(query)
            if (page := self.index.page(view, query.page)).total or centre:
                return render_template("search.html", query=query, page=page, centre=centre)
        return redirect(url_for("one_object", id=query.q))

    def download(self, ending: str) -> ResponseReturnValue:
        query, rule = read_query(request.args)
        if self.reader.fault or self.reader.unread != 0:
            abort(503, f"The table would not be complete. {self.reader.fault or 'Not all the tags are read yet.'}")
        if query.id and not self.index.histories(query.id):
            abort(404, f"There is no tag of {query.id}.")
        if not self._downloading.acquire(timeout=1):  # a large one takes much memory, and a thread for minutes
            abort(503, "Another table is being written. Try again shortly.")
        try:
            table = table_bytes(self._objects(query, rule), ending)
        finally:
            self._downloading.release()
        headers = {"Content-Disposition": f"attachment; filename=rochelobe.{ending}"}
        return Response(table, mimetype=MEDIA_TYPES[ending], headers=headers)

    def one_object(self) -> ResponseReturnValue:
        query, _ = read_query(request.args)
        name, histories = query.id, self.index.histories(query.id)
        tags = [history[0].tag for history in histories]
        if tags:  # found in any letter case
            ids = (tags[0].get("object_id"), tags[0].get("spectrum_id"))
            name = next(known for known in ids if known and known.lower() == name.lower())
        entries, fault = self._stored.entries(name)
        page = render_template(
            "object.html",
            name=name,
            histories=histories,
            epochs=[figures.epochs(curve, tags, query.fold) for entry in entries if (curve := entry.curve)],
            spectra=self._spectra_at(tags),
            standings=[standing(entry, self.config) for entry in entries],
            fault=fault,
            causes=why_never_stored(self.config),
        )
        return page, 200 if histories or entries else 503 if fault else 404

    def health(self) -> ResponseReturnValue:
        report, counts = self._status.get(), self.index.counts(Query().rule)
        return render_template("health.html", health=report and health_of(report, self.config, self.reader, counts))

    def card_picture(self, tag: Tag) -> Markup:
        """The tags of a pair and of outbursts hold none, so they show their star's fold and its stored epochs."""
        if kind_of(tag) == OUTBURST.name:
            entries, _ = self._stored.entries(tag["object_id"], tag["survey"])
            return next((figures.in_time(curve) for entry in entries if (curve := entry.curve)), Markup())
        if kind_of(tag) == ECLIPSING_CV.name:
            tags = (history[0].tag for history in self.index.histories(tag["object_id"]))
            tag = next((other for other in tags if other.get("fold") and other["survey"] == tag["survey"]), tag)
        return Markup(sketch(tag))

    def _found(self, query: Query) -> tuple[View, tuple[float, float] | None]:
        """What a look-up finds, and the position if it is one. Names come first: some are written like positions."""
        named = starting_with(query.q)
        centre = None if self.index.page(named, 1).total else parse_position(query.q)
        return near(*centre, query.radius / 3600) if centre else named, centre

    def _objects(self, query: Query, rule: Rule) -> Iterable[list[Tag]]:
        if query.id:
            return [[history[0].tag for history in self.index.histories(query.id)]]
        return self.index.by_object(self._found(query)[0] if query.q else chosen_by(rule, query.sort))

    def _spectra_at(self, tags: list[Tag]) -> list[Tag]:
        """The tagged spectra of the star, by date, unless that is only the one on show."""
        if not (placed := next((tag for tag in tags if tag.get("ra_deg") is not None), None)):
            return []
        view = near(placed["ra_deg"], placed["dec_deg"], self.config.worker.match_radius_arcsec / 3600)
        spectra = [found.tag for found in self.index.page(view, 1).revisions if kind_of(found.tag) == CV.name]
        return sorted(spectra, key=lambda tag: tag.get("mjd") or 0) if any(tag not in tags for tag in spectra) else []


def create_app(site: Site, hosts: Collection[str] | None) -> Flask:
    """`hosts` are the names by which the page may be asked for; None allows any."""
    app = Flask(__name__)
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    for path, view in {
        "/": site.gallery,
        "/search": site.search,
        "/object": site.one_object,
        "/health": site.health,
        f"/tags.<any({','.join(MEDIA_TYPES)}):ending>": site.download,
    }.items():
        app.add_url_rule(path, view_func=view)  # type: ignore[arg-type]
    app.jinja_env.globals |= {"site": site, "labels": TAG_LABELS, "ranges": RANGES, "url_with": _url_with}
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

    app.register_error_handler(RochelobeError, lambda error: show_error(BadRequest(str(error))))
    return app


def _without_port(host: str) -> str:
    name, _, port = host.rpartition(":")
    return (name if name and port.isdecimal() else host).strip("[]")


def _url_with(endpoint: str | None = None, **changes: Any) -> str:
    """This page's address with some of its query changed, from the first page of results."""
    kept: dict[str, Any] = {name: value for name, value in request.args.items() if value and name in Query.model_fields}
    return url_for(endpoint or request.endpoint or "gallery", **(kept | {"page": None} | changes))


def _arcsec_from(tag: Tag, centre: tuple[float, float]) -> float:
    return 3600 * float(separation_deg(direction(*centre), direction(tag["ra_deg"], tag["dec_deg"])))


_FILTERS: dict[str, Any] = {
    "arcsec_from": _arcsec_from,
    "counted": counted,
    "eclipse_error": wording.eclipse_error,
    "equivalent_width": wording.equivalent_width,
    "facts": wording.facts,
    "figures": figures.of_tag,
    "geometry_facts": wording.geometry_facts,
    "grouped": "{:,}".format,
    "in_words": wording.label_in_words,
    "is_new": is_new,
    "is_withdrawn": is_withdrawn,
    "kind": kind_of,
    "known_as": known_as,
    "line_name": line_name,
    "next_eclipses": lambda tag: next_eclipses(tag, datetime.now(UTC), ECLIPSES_SHOWN),
    "outbursts": wording.outbursts_in_words,
    "pages": lambda total: math.ceil(total / PAGE_SIZE),
    "probability": probability,
    "reason": lambda tag: REASONS_IN_WORDS.get(reason := tag.get("revised_because") or "not recorded", reason),
    "stacked": lambda spectra: Markup(spectra_sketch(spectra)),
    "utc": "{:%Y-%m-%d %H:%M:%S}".format,
}
