"""Sessions behind a real server on loopback, files to play, and headless Chromium."""

import os
import shutil
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from firmware_sim.live.server import listen, serving
from firmware_sim.live.session import LiveSession
from isp.sources.recording import RecordingWriter
from tests.photographs import scene, shoot

PATIENCE_MS = 120_000


@pytest.fixture
def stack(tmp_path, monkeypatch):
    """Closing it stops the test's servers."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack):
    """Returns the session after its first frame, and the page's address. The test steps it."""

    def start(source="fake:scene=photo,paced=no", port=0, paced=False, **options):
        session = stack.enter_context(LiveSession(source, paced=paced, **options))
        listener = stack.enter_context(listen("127.0.0.1", port))
        session.step()
        return session, stack.enter_context(serving(session, listener, "127.0.0.1", "snapshots"))

    return start


@pytest.fixture
def play(serve, stack):
    """As `serve`, but a thread steps the session in real time."""

    def start(source, **options):
        session, address = serve(source, paced=True, **options)
        done = threading.Event()

        def run():
            while not done.is_set():
                session.step()

        def stop():
            done.set()
            with suppress(AttributeError):  # a camera needs no waking
                session.feed.skip(1)
            thread.join()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        stack.callback(stop)
        return session, address

    return start


@pytest.fixture
def stills(stack):
    """A folder of three photographs under three lights."""
    lights = {"a-trees": (0.5, 1, 0.7), "b-flower": (0.9, 1, 0.35), "c-pagoda": (0.45, 1, 0.8)}
    for name, light in lights.items():
        with RecordingWriter(f"stills/{name}.isprec") as writer:
            writer.write(shoot(np.ascontiguousarray(scene(name[2:])[::2, ::2]), light))
    return Path("stills")


@pytest.fixture
def clock(monkeypatch):
    """The time of the feed and the session. It passes only while a feed waits, or when `now` is set."""
    clock = SimpleNamespace(now=100.0)

    class Skipping(threading.Condition):
        def wait(self, seconds):
            clock.now += seconds

    monkeypatch.setattr("firmware_sim.live.feed.threading", SimpleNamespace(Condition=Skipping))
    for module in "feed", "session":
        monkeypatch.setattr(f"firmware_sim.live.{module}.monotonic", lambda: clock.now)
    return clock


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on the PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-software-rasterizer"]
        )


@pytest.fixture(scope="module")
def window(browser):
    """A new window costs far more than a tab, so a blank tab keeps this one open."""
    window = browser.new_context()
    window.new_page()
    return window


@pytest.fixture
def page(request, stack, browser, window):
    """Closes before the server does, and no script may have failed. Options give it a window of its own."""
    page, errors = browser.new_page(**request.param) if hasattr(request, "param") else window.new_page(), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors
