"""The live page's server. A page asks for one frame while it draws the last, so nothing queues."""

import json
import secrets
import socket
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from ipaddress import ip_address
from pathlib import PurePath
from time import monotonic, sleep
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from firmware_sim.live.audience import Audience
from firmware_sim.live.feed import BACK, FORWARD, FileFeed
from firmware_sim.live.session import LiveSession
from firmware_sim.live.snapshots import Snapshots
from firmware_sim.live.status import describe_status
from firmware_sim.live.viewer import Viewer
from isp.errors import IspError, require_range
from isp.io.files import PathLike
from isp.io.spelling import printable

_WAIT_SECONDS = 0.5  # for a new frame
_STATUS_SECONDS = 0.15  # between a page's statuses
_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_PLAYBACK: dict[str, Callable[[FileFeed], None]] = {
    "/pause": FileFeed.pause,
    "/play": FileFeed.play,
    "/next": lambda feed: feed.skip(FORWARD),
    "/back": lambda feed: feed.skip(BACK),
}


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
    audience = Audience()
    application = _application(session, Snapshots(snapshots, session.options), audience)
    config = uvicorn.Config(
        OwnPageOnly(application, own_names(host, bound.is_loopback)),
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
        with suppress(KeyboardInterrupt):  # a second Ctrl-C only ends the wait
            if session.ending:
                audience.wait_until_told()
        server.should_exit = True
        thread.join()


def _application(session: LiveSession, snapshots: Snapshots, audience: Audience) -> Starlette:
    """Return the routes. The endpoints are plain functions, so Starlette runs each on a worker thread.

    A page adds its name to each request, as `?page=NAME`. Each control answers with the status.
    """
    viewer, run = Viewer(session), secrets.token_hex(8)
    page_files = {f"/{file.name}": file for file in (files("firmware_sim.live") / "page").iterdir()}
    page_files["/"] = page_files["/live.html"]

    def page_file(request: Request) -> Response:
        file = page_files[request.scope["path"]]
        return Response(file.read_bytes(), media_type=_MEDIA_TYPES.get(PurePath(file.name).suffix))

    def current() -> dict[str, Any]:
        # By the time, a page can tell which of two answers that crossed is the newer.
        return {"run": run, "time": monotonic(), **describe_status(session), "snapshots": snapshots.stamp()}

    def status(request: Request) -> Response:
        if page := request.query_params.get("page"):
            audience.note_status(page, has_ended=False)
            sleep(0 if session.ending else _STATUS_SECONDS)
        has_ended, answer = session.ending is not None, current()
        if has_ended and session.latest:  # the server will be gone before the page can ask for it
            answer["last_state"] = viewer.state(session.latest)
        if page:
            audience.note_status(page, has_ended)
        return _json(answer)

    def state(request: Request) -> Response:
        after = request.path_params.get("after", -1)
        if not (latest := session.wait(after, _WAIT_SECONDS)) or latest.serial == after:
            return Response(status_code=204)
        if page := request.query_params.get("page"):
            audience.note_frame(page, latest)
        return _json(viewer.state(latest))

    def estimator(request: Request) -> Response:
        session.set_estimator(request.query_params.get("name", ""))
        return _json(current())

    def lock(request: Request) -> Response:
        session.set_locked(request.scope["path"] == "/lock")
        return _json(current())

    def playback(request: Request) -> Response:
        if not isinstance(session.feed, FileFeed):
            raise IspError("only files can be paused and stepped through. Record the camera with isp record.")
        _PLAYBACK[request.scope["path"]](session.feed)
        return _json(current())

    def snapshot(request: Request) -> Response:
        serial, page = request.path_params.get("serial", -1), request.query_params.get("page", "")
        if not (latest := session.latest):
            raise IspError("no frame has come yet. Try again in a moment.")
        shown = latest if serial in (-1, latest.serial) else audience.frame(page, serial)
        return _json({"saved": snapshots.save(shown)} | current())

    def download(request: Request) -> Response:
        if not (path := snapshots.file(request.path_params["name"])):
            raise HTTPException(404, f"There is no such snapshot in {printable(str(snapshots.folder))}.")
        return FileResponse(path, filename=path.name)

    def refusal(_: Request, error: Exception) -> Response:
        return PlainTextResponse(str(error).encode(errors="backslashreplace"), 400)

    controls = {"/estimator": estimator, "/lock": lock, "/unlock": lock, **dict.fromkeys(_PLAYBACK, playback)}
    controls |= {"/snapshot": snapshot, "/snapshot/{serial:int}": snapshot}
    routes = [
        *(Route(path, page_file) for path in page_files),
        Route("/setup", lambda _: _json(viewer.setup() | {"run": run, "folder": str(snapshots.folder)})),
        Route("/status", status),
        Route("/state", state),
        Route("/state/{after:int}", state),
        Route("/snapshots", lambda _: _json({"snapshots": snapshots.listing()})),
        Route("/snapshots/{name}", download),
        *(Route(path, endpoint, methods=["POST"]) for path, endpoint in controls.items()),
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
