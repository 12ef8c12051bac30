"""What `isp live` does."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Unpack

from firmware_sim.live.session import Ending, LiveSession, LiveSummary
from firmware_sim.loop.target import Target
from isp.errors import IspError, require_range
from isp.io.files import PathLike
from isp.options import Options
from isp.parallel import Progress


def live(
    source: PathLike = "pi",
    frames: int | None = None,
    *,
    serve: bool = True,
    host: str = "127.0.0.1",
    port: int = 8000,
    snapshots: PathLike = "snapshots",
    fps: float | None = None,
    ready: Callable[[LiveSession, str | None], object] | None = None,
    progress: Progress | None = None,
    apply: bool = False,
    target: Target | PathLike | None = None,
    interval: int | None = None,
    **options: Unpack[Options],
) -> LiveSummary:
    """Run the frame loop on a camera, a recording or a folder, until `frames` are done or Ctrl-C.

    A still, which is a file of one frame, is processed on its own as `isp.run` would.
    A failure before the first frame raises. A later one ends the run, and is among its `problems`.

    Parameters
    ----------
    serve, host, port
        Whether to serve the page, and where. Port 0 takes a free one.
    snapshots
        The folder for the page's snapshots.
    fps
        By default a camera's or a recording's own, 30 for a dump of several frames, and 0.5 for stills.
        With neither a page nor `fps`, files play as fast as they can; with neither a page nor `frames`,
        they play once.
    ready
        Called before the first frame with the session, which has the controls, and the page's address.
    apply
        Write the gains and the exposure to the camera. The fake takes the exposure without it.
    target, interval
        Tune the loop, as for `simulate`.
    **options
        Those of `isp.read` and `Pipeline`.
    """
    if frames is not None:
        require_range("frames", frames, 1, 10**9, whole=True)
    with ExitStack() as stack:
        if serve:
            from firmware_sim.live.server import listen, serving

            listener = stack.enter_context(listen(host, port))
        paced = serve or fps is not None
        session = stack.enter_context(
            LiveSession(
                source, apply=apply, fps=fps, paced=paced, target=target, interval=interval, **options
            )
        )
        address = stack.enter_context(serving(session, listener, host, snapshots)) if serve else None
        try:
            if ready:
                ready(session, address)
            while session.frames < frames if frames else serve or not session.feed.has_played_all():
                if session.try_step() and progress and frames:
                    progress("frames", session.frames, frames)
            session.end(Ending())
        except KeyboardInterrupt:
            session.end(Ending(interrupted=True))
        except IspError as error:
            session.end(Ending(error=str(error)))
            if not session.frames:
                raise
        return session.summary()
