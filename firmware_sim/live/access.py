"""Which requests the live server answers."""

import socket
from collections.abc import Collection
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send


def own_names(host: str, is_loopback: bool) -> set[str]:
    """The names by which a browser may know a server that listens on `host`."""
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
        """No other site can have an address as its name, so any address will do."""
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        try:
            ip_address(name)
        except ValueError:
            return name.lower() in self._names
        return True
