"""The rows of the page's tables. Each has the same rows for every frame, so that the page stays still."""

from collections.abc import Sequence

import numpy as np

from firmware_sim.live.session import LiveFrame, LiveSession
from firmware_sim.loop.frame_loop import FrameRecord
from isp.context import FrameContext
from isp.options import option_name
from isp.report.frames import triple
from isp.report.pulls import pull_table
from isp.report.tables import number, percent
from isp.result import Result
from isp.studies.batch.pulls import Pull
from isp.studies.profiling.timing import Lap, stage_milliseconds, total_milliseconds

Rows = list[Sequence[str]]
_UNKNOWN = "-", "-", "-"


def lights(latest: LiveFrame, result: Result, session: LiveSession) -> Rows:
    """Return R, G and B of each light and each set of gains."""
    triples: dict[str, Sequence[float] | None] = {
        "initial light": result.initial_illuminant,
        "refined light": result.illuminant,
        "gains, also sent" if session.applies else "gains": latest.record.gains,
        "camera's gains": None,
    }
    match latest.frame.metadata.get("ColourGains"):
        case (float(red), float(blue)):
            triples["camera's gains"] = red, 1, blue
    return [(name, *(triple(values).split() if values else _UNKNOWN)) for name, values in triples.items()]


def exposure(record: FrameRecord, view: FrameContext) -> Rows:
    return [
        ("exposure time", f"{number(record.exposure_time / 1000)} ms" if record.exposure_time else "-"),
        ("analogue gain", number(record.analogue_gain)),
        ("digital gain", number(record.digital_gain)),
        ("clipped or blank", percent(1 - np.count_nonzero(view.valid) / view.valid.size)),
    ]


def detections(result: Result, categories: Sequence[str]) -> Rows:
    """Return each category's verdict, its score, and its share of the frame."""
    rows: Rows = []
    for name in categories:
        if found := result.categories.get(name):
            verdict = "refined" if found.refined else "detected" if found.detected else "no"
            rows.append((name, verdict, f"{found.score:+.2f}", f"{found.coverage:.0%}" * found.detected))
        else:
            rows.append((name, "not sought", "-", ""))
    return rows


def pulls(parts: Sequence[Pull], sources: Sequence[str]) -> Rows:
    """Return the rows of the report's table, in the order of `sources` and with those that did not pull."""
    rows = {row[0]: row for row in pull_table(parts).rows}
    return [rows.get(source, (source, "", "", "-")) for source in sources]


def facts(latest: LiveFrame, session: LiveSession) -> Rows:
    frame = latest.frame
    return [
        ("source", latest.fed.name),
        ("format", "{}x{} {}".format(*frame.size, frame.layout.name)),
        ("sensor", frame.sensor.name),
        ("estimator", option_name(latest.settings.awb)),
        ("frames", str(latest.record.index + 1)),
        ("dropped", str(session.dropped)),
        ("late", str(session.late)),
    ]


def latencies(laps: list[Lap], stages: Sequence[str]) -> Rows:
    """Return each stage's mean and longest time, over the recent frames in which it ran."""
    times = dict.fromkeys(stages, np.zeros(0)) | stage_milliseconds(laps)
    ran = {name: ms[ms > 0] for name, ms in (times | {"total": total_milliseconds(laps)}).items()}
    return [(name, *(map(number, (ms.mean(), ms.max())) if len(ms) else "--")) for name, ms in ran.items()]
