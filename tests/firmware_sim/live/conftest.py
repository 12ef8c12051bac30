"""A session that the test steps itself, behind a real server on loopback."""

from contextlib import ExitStack

import pytest

from firmware_sim.live.server import listen, serving
from firmware_sim.live.session import LiveSession


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Returns the session after its first frame, and the page's address."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def start(source="fake:scene=photo,paced=no", **options):
            session = stack.enter_context(LiveSession(source, paced=False, **options))
            listener = stack.enter_context(listen("127.0.0.1", 0))
            session.step()
            return session, stack.enter_context(serving(session, listener, "127.0.0.1", "snapshots"))

        yield start
