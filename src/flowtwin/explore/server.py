"""Serves the page to this computer alone, and to no other site that is open in its browser."""

import mimetypes
import socket
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from flask import Flask, Response, abort, request
from werkzeug.serving import BaseWSGIServer, make_server

from flowtwin.api import Dials, InputError, Twin
from flowtwin.explore.estimator import Estimator
from flowtwin.explore.shelf import Shelf
from flowtwin.explore.views import add_views

LOOPBACK = "127.0.0.1"
MOST_REQUEST_BYTES = 1_000_000
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@contextmanager
def explorer(twin: Twin, kept_in: Path, port: int = 0) -> Iterator[BaseWSGIServer]:
    """A server that is listening, and answers once it is told to `serve_forever`. Port 0 is any that is free."""
    try:
        listening = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Port {port} cannot be used ({error.strerror}). Give another --port, or none.") from None
    # Windows takes these from its registry, which on some computers has others that a browser refuses.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    dials = Dials.of(twin)
    with (
        listening,
        tempfile.TemporaryDirectory(prefix="flowtwin-", ignore_cleanup_errors=True) as scratch,
        closing(Estimator(dials, Path(scratch))) as estimator,
    ):
        estimator.ask("start", [])  # Every question needs the baseline.
        app = Flask(__package__)
        # A site that has its own name point to this computer is refused by that name.
        app.config.update(TRUSTED_HOSTS=[LOOPBACK, "localhost"], MAX_CONTENT_LENGTH=MOST_REQUEST_BYTES)
        app.before_request(_refuse_other_sites)
        app.after_request(_with_headers)
        add_views(app, Shelf(kept_in, dials), estimator, Path(scratch))
        server = make_server(LOOPBACK, listening.getsockname()[1], app, threaded=True, fd=listening.fileno())
        try:
            yield server
        finally:
            server.server_close()


def _refuse_other_sites() -> None:
    """A browser says in these headers who made a request, and no page can change them."""
    own = f"http://{request.host}"
    is_own_site = request.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")
    if not is_own_site or request.headers.get("Origin", own) != own:
        abort(403, "Another site may not use this page. Type its address into the browser.")


def _with_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response
