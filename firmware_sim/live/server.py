"""The live page's server. A page asks for one frame while it draws the last, so nothing queues."""

import json
import socket
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.resources import files
from ipaddress import ip_address
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from firmware_sim.live.session import LiveSession
from firmware_sim.live.viewer import Viewer
from isp.errors import IspError, require_range
from isp.io.files import PathLike

_WAIT_SECONDS = 0.5  # for a new frame, before the last is sent again
_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]
_FILES = {"/": ("live.html", "html"), "/live.js": ("live.js", "javascript"), "/live.css": ("live.css", "css")}


def listen(host: str, port: int) -> socket.socket:
    require_range("port", port, 0, 65535, whole=True)
    if not host:  # which a socket takes for every address
        raise IspError("the host is empty. Give an address, such as 127.0.0.1.")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise IspError(
            f"{host}:{port}: cannot listen there ({cause}). Give another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or a reply can wait 40 ms for an ACK
    return listener


@contextmanager
def serving(session: LiveSession, listener: socket.socket, host: str, snapshots: PathLike) -> Iterator[str]:
    """Serve the page on a thread of its own. Yields its address."""
    address, port = listener.getsockname()[:2]
    bound = ip_address(address)
    if not bound.is_loopback:
        session.warnings.append(f"Anyone who can reach {host}:{port} sees the frames and has the controls.")
    config = uvicorn.Config(
        OwnPageOnly(_application(Viewer(session, snapshots)), own_names(host, bound.is_loopback)),
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        proxy_headers=False,
        headers=_HEADERS,
        timeout_graceful_shutdown=2,
    )
    config.load()  # its imports would otherwise hold up the first frames
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    name = f"{socket.gethostname()}.local" if bound.is_unspecified else f"[{host}]" if ":" in host else host
    try:
        yield f"http://{name}:{port}/"
    finally:
        server.should_exit = True
        thread.join()


def _application(viewer: Viewer) -> Starlette:
    """Return the routes. The endpoints are plain functions, so Starlette runs each on a worker thread."""
    session = viewer.session

    def page_file(request: Request) -> Response:
        name, kind = _FILES[request.scope["path"]]
        return Response((files("firmware_sim.live") / "page" / name).read_bytes(), media_type=f"text/{kind}")

    def state(request: Request) -> Response:
        latest = session.wait(request.path_params.get("after", -1), _WAIT_SECONDS)
        return _json(viewer.state(latest)) if latest else Response(status_code=204)

    def estimator(request: Request) -> Response:
        session.set_estimator(request.query_params.get("name", ""))
        return _json(viewer.controls())

    def lock(request: Request) -> Response:
        session.set_locked(request.scope["path"] == "/lock")
        return _json(viewer.controls())

    def snapshot(_: Request) -> Response:
        return _json({"files": [{"name": path.name, "path": str(path)} for path in viewer.snapshot()]})

    def download(request: Request) -> Response:
        if not (path := viewer.saved.get(request.path_params["name"])) or not path.is_file():
            raise HTTPException(404)
        return FileResponse(path, filename=path.name)

    def refusal(_: Request, error: Exception) -> Response:
        return PlainTextResponse(str(error).encode(errors="backslashreplace"), 400)

    routes = [
        *(Route(path, page_file) for path in _FILES),
        Route("/setup", lambda _: _json(viewer.setup())),
        Route("/state", state),
        Route("/state/{after:int}", state),
        Route("/snapshots/{name}", download),
        Route("/estimator", estimator, methods=["POST"]),
        Route("/lock", lock, methods=["POST"]),
        Route("/unlock", lock, methods=["POST"]),
        Route("/snapshot", snapshot, methods=["POST"]),
    ]
    return Starlette(routes=routes, exception_handlers={IspError: refusal})


def _json(document: dict[str, Any]) -> Response:
    """Return the document as ASCII, since a file's name need not be valid Unicode."""
    return Response(json.dumps(document, allow_nan=False), media_type="application/json")


def own_names(host: str, is_loopback: bool) -> set[str]:
    """Return the names by which a browser may know a server that listens on `host`."""
    machine = socket.gethostname().lower()
    return {"localhost", host.lower()} | (set() if is_loopback else {machine, f"{machine}.local"})


class OwnPageOnly:
    """Refuses a foreign name that was pointed at this machine, and controls pressed from another origin."""

    def __init__(self, app: ASGIApp, names: Collection[str]) -> None:
        self._app, self._names = app, names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, answer = Headers(scope=scope), self._app
        host = headers.get("host", "")
        if not self._is_own(host):
            answer = PlainTextResponse("This is not the server's name. Use its IP address.", 403)
        elif scope["method"] not in ("GET", "HEAD") and headers.get("origin") != f"http://{host}":
            answer = PlainTextResponse("Only the page itself may use the controls.", 403)
        await answer(scope, receive, send)

    def _is_own(self, host: str) -> bool:
        """Accept any IP address, which no other site can have as its name, and the server's own names."""
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        try:
            ip_address(name)
        except ValueError:
            return name.lower() in self._names
        return True
