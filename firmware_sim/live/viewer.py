"""What the page shows of a frame. It is made on the server's threads, and only when a page asks."""

import base64
import os
import threading
from typing import Any

import cv2
import numpy as np

from firmware_sim.live import tables
from firmware_sim.live.session import LiveFrame, LiveSession
from isp.awb.lights import as_illuminant, gains_for
from isp.context import FrameContext, Viewfinder
from isp.io.images import to_aspect
from isp.pipeline import Pipeline
from isp.report.chromaticity import category_colour, outline, plane_caption
from isp.report.pulls import CAPTION
from isp.result import Result
from isp.studies.batch.explanation import chromaticities, segment_masks, segment_steps
from isp.studies.batch.pulls import find_pulls, pull_sources

FORMAT_VERSION = 2
HISTOGRAM_STOPS, BINS_A_STOP = 10, 6
_MOST_PROBLEMS = 20
_SAMPLE = np.s_[::8, ::8]  # 1,200 points for the plot
_LOOPS_GAINS = "Refined: the loop's gains, smoothed and delayed"
_STILLS_GAINS = "Refined, from this file alone, as by isp run"
_LOCKED = "Under the locked gains"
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
    def __init__(self, session: LiveSession) -> None:
        self._session = session
        self._pipeline, self._busy = Pipeline.of(session.settings), threading.Lock()
        self._shown: tuple[LiveFrame, dict[str, Any]] | None = None
        self._model = self._pipeline.model
        self._colours = {c.name: category_colour(c.name, i) for i, c in enumerate(self._model.categories)}
        self._has_ellipses = any(category.colour for category in self._model.categories)
        # Their time counts toward the next stage.
        self._untimed = {stage.name for stage in session.loop.pipeline.stages if stage.output is None}

    def setup(self) -> dict[str, Any]:
        """Return what the page needs once. It keeps room for the longest captions, so nothing jumps."""
        categories = [
            {
                "name": category.name,
                "colour": self._colours[category.name],
                "ellipses": [
                    outline(memory, radius).round(3).tolist()
                    for radius in (memory.memory_radius, memory.segment_radius)
                ]
                if (memory := category.colour)
                else [],
            }
            for category in self._model.categories
        ]
        return {
            "version": FORMAT_VERSION,
            "source": self._session.name,
            "plays_files": not self._session.feed.camera,
            "estimators": list(self._session.estimators),
            "categories": categories,
            "has_pull_map": bool(self._model.word_memory),
            "longest_captions": {
                "refined": _LOOPS_GAINS,
                "segments": _segments_caption(list(self._colours), []),
                "pull-map": CAPTION,
                "plane": plane_caption(self._has_ellipses, True),
            },
        }

    def state(self, latest: LiveFrame) -> dict[str, Any]:
        """Return what the page shows of a frame. It is computed once, however many pages ask."""
        with self._busy:
            if not self._shown or self._shown[0] is not latest:
                self._shown = latest, self._describe(latest)
            return self._shown[1]

    def _describe(self, latest: LiveFrame) -> dict[str, Any]:
        session, record, size = self._session, latest.record, latest.frame.size
        assert record.view and record.result and record.result.image is not None
        view, result, image = record.view.changed(saturations={}), record.result, record.result.image
        if self._pipeline.settings.awb != latest.settings.awb:  # the step suits the estimator
            self._pipeline = Pipeline.of(latest.settings)
        pipeline, masks = self._pipeline, segment_masks(view.viewfinder, result)
        grey_gains = gains_for(as_illuminant(view.grey.light), pipeline.precision)
        grey = pipeline.render(view, grey_gains, record.digital_gain)
        pulls = find_pulls(pipeline, view, view.recognition, result.initial_illuminant)
        plane = _plane(pipeline, view, result, grey)
        timed = [stage.name for stage in pipeline.stages if stage.name not in self._untimed]
        detected = [name for name, found in result.categories.items() if found.detected]
        return {
            "version": FORMAT_VERSION,
            "index": record.index,
            "serial": latest.serial,
            "file": _file_label(latest),
            "grey": _base64("jpeg", to_aspect(grey, size)[..., ::-1]),
            "refined": _base64("jpeg", to_aspect(image, size)[..., ::-1]),
            "segments": _base64("png", self._overlay(view, masks)),
            "pull_map": _base64("jpeg", to_aspect(pulls.picture(image), size)[..., ::-1]),
            "plane": plane,
            "histogram": {"stops": HISTOGRAM_STOPS, "counts": histogram(view.viewfinder).tolist()},
            "captions": {
                "refined": _LOCKED if record.locked else _LOOPS_GAINS if latest.fed.clip else _STILLS_GAINS,
                "segments": _segments_caption(list(masks), detected),
                "pull-map": CAPTION if pulls.cells.any() else "No region pulled the light.",
                "plane": plane_caption(self._has_ellipses, bool(plane["steps"])),
            },
            "tables": {
                "lights": tables.lights(latest, result, session),
                "exposure": tables.exposure(record, view),
                "detections": tables.detections(result, list(self._colours)),
                "pulls": tables.pulls(pulls.parts, pull_sources(self._model)),
                "facts": tables.facts(latest, session),
                "stages": tables.latencies(list(latest.laps), timed),
            },
            "warnings": [*result.warnings, *session.feed.problems[-_MOST_PROBLEMS:]],
        }

    def _overlay(self, view: FrameContext, masks: dict[str, np.ndarray]) -> np.ndarray:
        """Return the segments' colours as BGRA, transparent outside the segments."""
        overlay = np.zeros(view.valid.shape, "<u4")
        for name, mask in masks.items():
            overlay[mask] = 0x99000000 + int(self._colours[name][1:], 16)
        return overlay.view(np.uint8).reshape(*overlay.shape, 4)


def histogram(viewfinder: Viewfinder) -> np.ndarray:
    """Return (3, bins) counts of one pixel in four, by stops below the white level.

    The first bin also holds all that is darker, and the last all that is brighter.
    """
    bins = HISTOGRAM_STOPS * BINS_A_STOP
    levels = viewfinder.planes[:, ::2, ::2].reshape(3, -1).astype(np.float32) / np.float32(viewfinder.one)
    stops = np.log2(levels.clip(2.0**-HISTOGRAM_STOPS)) + HISTOGRAM_STOPS
    places = np.minimum((stops * BINS_A_STOP).astype(np.intp), bins - 1)
    return np.array([np.bincount(channel, minlength=bins) for channel in places])


def _file_label(latest: LiveFrame) -> str:
    """Return the file's name and its place among the others; nothing for a camera."""
    place = latest.fed.place
    return "{} of {}: {}".format(*place, os.path.basename(latest.fed.name)) if place else ""


def _segments_caption(segmented: list[str], detected: list[str]) -> str:
    if segmented:
        return f"Segments, in the colours of the plot: {', '.join(segmented)}"
    return f"Detected, with no segment: {', '.join(detected)}" if detected else "Segments: nothing detected"


def _base64(kind: str, bgr: np.ndarray) -> str:
    return base64.b64encode(cv2.imencode(f".{kind}", bgr, _ENCODINGS[kind])[1].tobytes()).decode()


def _plane(pipeline: Pipeline, view: FrameContext, result: Result, picture: np.ndarray) -> dict[str, Any]:
    """Return sampled pixels under the initial light, and the segments' steps."""
    initial = chromaticities(pipeline, view, result.initial_illuminant)
    known = np.isfinite(initial[_SAMPLE]).all(axis=-1)
    return {
        "thousandths": (initial[_SAMPLE][known].clip(max=100) * 1000).astype(int).ravel().tolist(),
        "colours": (picture[_SAMPLE][known] @ [1 << 16, 1 << 8, 1]).tolist(),
        "steps": np.array([*segment_steps(pipeline, view, result, initial).values()]).tolist(),
    }
