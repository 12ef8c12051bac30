"""What the page shows of a session. It is made on the server's threads, and only when a page asks."""

import base64
import os
import threading
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from firmware_sim.live.session import LiveFrame, LiveSession
from firmware_sim.loop.budget import SECOND
from isp.awb.lights import as_illuminant, gains_for
from isp.context import FrameContext
from isp.errors import IspError
from isp.io.files import PathLike
from isp.io.images import to_aspect, write_image
from isp.pipeline import Pipeline
from isp.report.chromaticity import category_colour, outline
from isp.report.frames import triple, verdict
from isp.report.pulls import CAPTION, pull_table
from isp.report.simulation import describe_exposure
from isp.report.tables import number
from isp.result import Result
from isp.sources.recording import SUFFIX, RecordingWriter
from isp.studies.batch.explanation import chromaticities, segment_mask
from isp.studies.batch.pulls import find_pulls
from isp.studies.profiling.timing import Lap, stage_milliseconds, total_milliseconds

FORMAT_VERSION = 1
_SAMPLE = np.s_[::8, ::8]  # 1,200 points for the plot
# Colour is what is being judged, so it keeps its full resolution.
_ENCODINGS = {
    "jpeg": [
        cv2.IMWRITE_JPEG_QUALITY,
        88,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
    ],
    "png": [],
}


class Viewer:
    def __init__(self, session: LiveSession, snapshots: PathLike) -> None:
        self.session, self._folder = session, snapshots
        self.saved: dict[str, Path] = {}
        self._pipeline, self._busy = Pipeline.of(session.settings), threading.Lock()
        self._shown: tuple[LiveFrame, dict[str, Any]] | None = None
        self._categories = [category.name for category in self._pipeline.model.categories]

    def setup(self) -> dict[str, Any]:
        """Return what the page needs once: the source, the estimators and the categories."""
        categories = [
            {
                "name": category.name,
                "colour": category_colour(category.name, i),
                "ellipses": [
                    outline(memory, radius).round(3).tolist()
                    for radius in (memory.memory_radius, memory.segment_radius)
                ]
                if (memory := category.colour)
                else [],
            }
            for i, category in enumerate(self._pipeline.model.categories)
        ]
        session = self.session
        return {
            "version": FORMAT_VERSION,
            "source": session.name,
            "estimators": list(session.estimators),
            "categories": categories,
            "pull_caption": CAPTION if self._pipeline.model.word_memory else "",
        }

    def controls(self) -> dict[str, Any]:
        return {"estimator": self.session.estimator, "locked": self.session.loop.locked}

    def state(self, latest: LiveFrame) -> dict[str, Any]:
        """Return what the page shows of a frame. It is computed once, however many pages ask."""
        with self._busy:
            if not self._shown or self._shown[0] is not latest:
                self._shown = latest, self._describe(latest)
            return self._shown[1] | self.controls()

    def snapshot(self) -> tuple[Path, Path]:
        """Save the latest frame, and return the paths of its picture and its raw data."""
        if not (latest := self.session.latest):
            raise IspError("no frame has come yet. Try again in a moment.")
        with self._busy:
            paths = save_snapshot(self._folder, latest, self._pipeline)
        self.saved |= {path.name: path.absolute() for path in paths}
        return paths

    def _describe(self, latest: LiveFrame) -> dict[str, Any]:
        record, size = latest.record, latest.frame.size
        assert record.view and record.result and record.result.image is not None
        view, result = record.view.changed(saturations={}), record.result
        grey = self._pipeline.render(
            view, gains_for(as_illuminant(view.grey.light), self._pipeline.precision), record.digital_gain
        )
        if self._pipeline.settings.awb != latest.settings.awb:  # the step suits the estimator
            self._pipeline = Pipeline.of(latest.settings)
        pulls = find_pulls(self._pipeline, view, view.recognition, result.initial_illuminant)
        return {
            "version": FORMAT_VERSION,
            "index": record.index,
            "grey": _base64("jpeg", to_aspect(grey, size)[..., ::-1]),
            "refined": _base64("jpeg", to_aspect(record.result.image, size)[..., ::-1]),
            "segments": _base64("png", self._overlay(view, result)),
            "pull_map": _base64("jpeg", to_aspect(pulls.picture(record.result.image), size)[..., ::-1]),
            "pulls": pull_table(pulls.parts).rows,
            "plane": _plane(self._pipeline, view, result, grey),
            "facts": self._facts(latest, result),
            "stages": _latencies(list(latest.laps)),
            "warnings": [*result.warnings, *self.session.feed.problems],
        }

    def _overlay(self, view: FrameContext, result: Result) -> np.ndarray:
        """Return the segments' colours as BGRA, transparent outside the segments."""
        overlay = np.zeros(view.valid.shape, "<u4")
        for name, found in result.categories.items():
            if found.segment is not None:
                colour = int(category_colour(name, self._categories.index(name))[1:], 16)
                overlay[segment_mask(view.viewfinder, found.segment)] = 0x99000000 + colour
        return overlay.view(np.uint8).reshape(*overlay.shape, 4)

    def _facts(self, latest: LiveFrame, result: Result) -> list[tuple[str, str]]:
        session, frame, laps = self.session, latest.frame, latest.laps
        record = latest.record
        seconds = (laps[-1].start - laps[0].start) / SECOND
        rate = (len(laps) - 1) / seconds if seconds else None
        facts = {
            "frame": "{}x{} {}".format(*frame.size, frame.layout.name),
            "sensor": frame.sensor.name,
            "frames": str(latest.record.index + 1),
            "rate": f"{number(rate, 1)} of {session.feed.fps:.1f} fps",
            "dropped": str(session.dropped),
            "late": str(session.late),
            "initial light": triple(result.initial_illuminant),
            "light": triple(result.illuminant),
            "gains": triple(latest.record.gains) + (" (sent to the camera)" if session.applies else ""),
            "exposure": describe_exposure(record.exposure_time, record.analogue_gain, record.digital_gain),
        }
        match frame.metadata.get("ColourGains"):
            case (float(red), float(blue)):
                facts["camera's gains"] = triple((red, 1, blue))
        return [*facts.items(), *((name, verdict(found)) for name, found in result.categories.items())]


def save_snapshot(folder: PathLike, latest: LiveFrame, pipeline: Pipeline) -> tuple[Path, Path]:
    """Write the full-size picture under the gains that the frame got, and the raw frame, to new files."""
    for serial in count(1):
        picture, raw = (Path(folder, f"snapshot-{serial:04}{suffix}") for suffix in (".png", SUFFIX))
        if not (os.path.lexists(picture) or os.path.lexists(raw)):
            break
    with RecordingWriter(raw) as writer:
        writer.write(latest.frame)
    record = latest.record
    write_image(picture, pipeline.develop(latest.frame, record.gains, exposure_gain=record.digital_gain))
    return picture, raw


def _base64(kind: str, bgr: np.ndarray) -> str:
    return base64.b64encode(cv2.imencode(f".{kind}", bgr, _ENCODINGS[kind])[1].tobytes()).decode()


def _plane(pipeline: Pipeline, view: FrameContext, result: Result, picture: np.ndarray) -> dict[str, Any]:
    """Return sampled pixels under the initial light, and each segment's middle under both lights.

    The middle is a median, since a few dark pixels with almost no green would carry a mean of ratios away.
    """
    before, after = (
        chromaticities(pipeline, view, x)[_SAMPLE] for x in (result.initial_illuminant, result.illuminant)
    )
    known = np.isfinite(before + after).all(axis=-1)
    steps = [
        [np.median(points[inside], axis=0).tolist() for points in (before, after)]
        for found in result.categories.values()
        if found.segment is not None
        and (inside := segment_mask(view.viewfinder, found.segment)[_SAMPLE] & known).any()
    ]
    return {
        "thousandths": (before[known].clip(max=100) * 1000).astype(int).ravel().tolist(),
        "colours": (picture[_SAMPLE][known] @ [1 << 16, 1 << 8, 1]).tolist(),
        "steps": steps,
    }


def _latencies(laps: list[Lap]) -> list[tuple[str, str, str]]:
    """Return each stage's mean and longest time, over the recent frames in which it ran."""
    times = stage_milliseconds(laps) | {"total": total_milliseconds(laps)}
    return [
        (name, number(ms.sum() / max(np.count_nonzero(ms), 1)), number(ms.max()))
        for name, ms in times.items()
    ]
