"""The memory in which the stages hand a frame on to each other. It stays in place from frame to frame."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from isp.context import FrameContext, GrayWorldStatistics, Mode, Viewfinder
from isp.fixed.arithmetic import Number
from isp.fixed.formats import SCALAR
from isp.fixed.memory import Memory, Record
from isp.frame import Frame
from isp.model import Model
from isp.result import LOOKS, RawStatistics, WordLooks
from isp.sensor.tuning import lux_of

if TYPE_CHECKING:
    from isp.stages.levels import Levels

NOISE_FRACTION = 4  # of the raw noise
MOST_KILOLUX = 8192


class FrameState(Record):
    """The numbers and decisions of the frame that is on its way. A `Number` is a scalar unless it says so."""

    # From the caller.
    first_row: int  # of the rows that are being fed
    measures_raw: bool  # or else the raw statistics are given
    refines: bool
    has_given_light: bool  # the initial light
    has_given_gain: bool  # the digital gain
    baseline_exposure: Number  # stops
    kilolux: Number  # below 0 where it is unknown

    # The raw statistics, in the frame's own codes.
    clip_level: int
    raw_noise: int  # UQ16.4
    brightest: int
    peak: int  # the largest sample

    noise: Number  # a viewfinder pixel's deviation; 0 where it cannot be told from texture
    is_measurable: bool
    relative_noise: Number
    trust: int  # out of FULL_TRUST

    recognises: bool  # the recognition stages are to run
    has_recognition: bool  # the scores and detections are set
    has_words: bool
    has_looks: bool

    is_measured: bool  # the light comes from the frame
    estimates: bool  # the estimator is to run
    is_recalled: bool
    colour_trust: int  # out of FULL_TRUST: less as the frame's colours vanish
    is_segmented: bool
    is_colourless: bool
    is_light_odd: bool  # far from the curve of greys
    kelvin: int  # 0 where it is unknown
    exposure_gain: Number  # a code of `exposure`


class Workspace:
    """What the stages that declare to one `Memory` share.

    Attributes
    ----------
    means, grey_light, initial_light, light
        Three scalars each. The lights are normalised.
    scores, detected
        By the model's category. Scores are scalars.
    configurations
        Counts how often a stage has been configured.
    """

    frame: Frame  # the one that is on its way, and its mode
    mode: Mode
    # Set when the stage that makes each is configured. Where stages are fused, the images are rings of rows.
    levels: "Levels"
    mosaic: np.ndarray  # (rows, columns + 2 × BORDER) of `pixel`
    rgb: np.ndarray  # (rows, 3, columns)
    clipped: np.ndarray  # (rows, columns)
    picture: np.ndarray

    def __init__(self, memory: Memory, model: Model) -> None:
        self.memory = memory = replace(memory, prefix="")
        self.precision, self.configurations, categories = memory.precision, 0, len(model.categories)
        self.state = memory.record("state", FrameState)
        self.means, self.grey_light, self.initial_light, self.light = (
            memory.kept(name, 3, np.int64, SCALAR)
            for name in ("means", "grey_light", "initial_light", "light")
        )
        self.gains = memory.kept("gains", 3, np.int64, "gain")
        self.scores = memory.kept("scores", categories, np.int64, SCALAR)
        self.detected = memory.kept("detected", categories, np.bool_)

    def viewfinder(self, mode: Mode) -> Viewfinder:
        planes = self.memory.shared(
            "viewfinder", (3, *mode.image_shape), np.int16, "viewfinder", is_kept=True
        )
        valid = self.memory.shared("valid", mode.image_shape, np.bool_, is_kept=True)
        return Viewfinder(planes, valid, self.precision.one("viewfinder"))

    def balanced(self, mode: Mode) -> np.ndarray:
        """Return the (3, pixels) image that recognition, segmentation and rendering use in turn."""
        return self.memory.shared("normalise", (3, math.prod(mode.image_size)), np.int16, "balanced")

    def words(self, cells: int) -> np.ndarray:
        """Return the recognition's colour word of each cell."""
        return self.memory.shared("cell_words", cells, np.int32, is_kept=True)

    def looks(self, words: int) -> WordLooks:
        return WordLooks(
            self.memory.shared("word_looks", (LOOKS, words), np.int16, "look", is_kept=True),
            self.memory.shared("word_amounts", (3, words), np.int32, "exact sums", is_kept=True),
        )

    def begin(self, frame: Frame, mode: Mode, refines: bool) -> None:
        """Take a frame of which nothing is given or known."""
        state, scalar, lux = self.state, self.precision.scalar, lux_of(frame.metadata)
        self.frame, self.mode = frame, mode
        state.measures_raw, state.refines, state.has_given_light, state.has_given_gain = (
            True,
            refines,
            False,
            False,
        )
        state.baseline_exposure = scalar(frame.baseline_exposure) if frame.baseline_exposure else 0
        state.kilolux = -1 if lux is None else scalar(min(lux / 1000, MOST_KILOLUX))

    def load(self, view: FrameContext) -> None:
        """Take a view, as far as it has come."""
        state, known = self.state, vars(view)
        self.begin(view.frame, view.mode, view.refines)
        state.noise, state.recognises, state.has_recognition = view.noise, True, view.recognition is not None
        if statistics := known.get("statistics"):
            state.measures_raw, state.clip_level, state.brightest = (
                False,
                statistics.clip_level,
                statistics.brightest,
            )
            state.raw_noise = round(statistics.noise * 2**NOISE_FRACTION)
        if "viewfinder" in known:
            planes, valid, _ = self.viewfinder(view.mode)
            planes[:], valid[:], _ = view.viewfinder
        if "grey" in known:
            self.means[:], self.grey_light[:], state.is_measurable, state.relative_noise, state.trust = (
                view.grey
            )
        for name in known.keys() & {"initial_light", "light", "gains"}:
            getattr(self, name)[:] = known[name]
        if view.given_light is not None:
            state.has_given_light, self.initial_light[:] = True, view.given_light
        if view.given_exposure_gain is not None:
            self.give_gain(view.given_exposure_gain)

    def give_gain(self, exposure_gain: float) -> None:
        """Set the digital gain, in place of the metered one."""
        code = self.precision.quantise(exposure_gain, "exposure", np.int64).item()
        self.state.has_given_gain, self.state.exposure_gain = True, code

    @property
    def statistics(self) -> RawStatistics:
        state = self.state
        return RawStatistics(state.clip_level, state.raw_noise / 2**NOISE_FRACTION, state.brightest)

    @property
    def grey(self) -> GrayWorldStatistics:
        """A copy."""
        state, arrays = self.state, (self.means.copy(), self.grey_light.copy())
        return GrayWorldStatistics(*arrays, state.is_measurable, state.relative_noise, state.trust)
