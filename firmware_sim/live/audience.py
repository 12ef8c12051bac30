"""The pages that are open: which frames each may have on its screen, and whether it knows of the end."""

import threading
from collections import deque
from dataclasses import dataclass, field
from time import monotonic

from firmware_sim.live.session import LiveFrame
from isp.errors import IspError

MAX_PAGES = 8
_FRAMES_A_PAGE = 3  # one on the screen, one being drawn, and one on its way
_WATCHING_SECONDS, _FORGOTTEN_SECONDS = 2, 120


@dataclass
class _Page:
    heard: float = 0.0
    knows_end: bool = False
    frames: deque[LiveFrame] = field(default_factory=lambda: deque(maxlen=_FRAMES_A_PAGE))


class Audience:
    """A page goes by a name that it makes up. Any thread may call this."""

    def __init__(self) -> None:
        self._pages: dict[str, _Page] = {}  # the one that was heard from last comes last
        self._changed = threading.Condition()

    def note_status(self, name: str, has_ended: bool) -> None:
        with self._changed:
            self._page(name).knows_end = has_ended
            self._changed.notify_all()

    def note_frame(self, name: str, sent: LiveFrame) -> None:
        with self._changed:
            if sent not in (frames := self._page(name).frames):
                frames.append(sent)

    def frame(self, name: str, serial: int) -> LiveFrame:
        """Return a frame that a page was sent lately."""
        with self._changed:
            for sent in self._page(name).frames:
                if sent.serial == serial:
                    return sent
        raise IspError("the server no longer has the frame on the screen. Reload the page, and try again.")

    def wait_until_told(self) -> None:
        """Wait until every page that was watching has been told of the end, or has gone quiet."""
        with self._changed:
            while untold := [page.heard for page in self._pages.values() if not page.knows_end]:
                if (seconds := max(untold) + _WATCHING_SECONDS - monotonic()) <= 0:
                    break
                self._changed.wait(seconds)

    def _page(self, name: str) -> _Page:
        page = self._pages.pop(name, None) or _Page()
        page.heard = monotonic()
        others = [pair for pair in self._pages.items() if page.heard - pair[1].heard < _FORGOTTEN_SECONDS]
        self._pages = dict([*others, (name, page)][-MAX_PAGES:])
        return page
