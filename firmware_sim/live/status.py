"""The state of a run and of its controls, in the page's words. It is cheap, and waits for no picture."""

from typing import Any

from firmware_sim.live.session import LiveSession
from isp.report.tables import plain


def describe_status(session: LiveSession) -> dict[str, Any]:
    """Return the status. Its `kind` is starting, running, paused, stalled, finished or failed."""
    latest = session.latest
    kind, text, advice = _state(session)
    return {
        "kind": kind,
        "text": text,
        "advice": advice,
        "rate": _rate(session.rate, latest.fed.fps) if kind == "running" and latest else "",
        "serial": latest and latest.serial,
        "estimator": session.estimator,
        "refusal": session.refusal,
        "locked": session.locked,
        "paused": session.feed.paused,
    }


def _rate(measured: float | None, meant: float) -> str:
    return f"{measured:.{1 if meant >= 0.5 else 2}f} of {plain(round(meant, 2))} fps" if measured else ""


def _state(session: LiveSession) -> tuple[str, str, str]:
    if ending := session.ending:
        after = f"after {session.frames} frame{'s' * (session.frames != 1)}"
        if ending.error:
            return "failed", f"Stopped by an error {after}", ending.error
        return "finished", f"{'Stopped by Ctrl-C' if ending.interrupted else 'Finished'} {after}", ""
    if stall := session.stall():
        return "stalled", f"No frame for {stall.seconds:.0f} s: {stall.cause}", stall.advice
    if not session.latest:
        return "starting", "Waiting for the first frame", ""
    if session.feed.paused:
        return "paused", "Paused", ""
    return "running", "Live" if session.feed.camera else "Playing", ""
