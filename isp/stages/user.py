"""A user's function as a stage: the pipeline's codes go to it as floats from 0 to 1, and come back.

Noise takes some values below 0, and the function gets those as 0. That lifts the means, which would bias the
light, so as much of the lift as has passed through the function is taken off again.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from isp.context import FrameContext, Mode
from isp.errors import IspError, StageError
from isp.fixed.formats import INTEGER
from isp.fixed.kernels import IDLE, Call, kernel
from isp.fixed.program import Program
from isp.frame import Frame
from isp.stage import Image, Phase, Setup, Stage, rows_of
from isp.stages.geometry import red_site
from isp.stages.user_function import call

AFTER = "after-"
_DARK = 4  # times the deepest noise: the shadows, in which a function's effect on noise is measured
_CONTRACT = "Make it take (image, frame) and return floats"
# Codes as (rows, columns, channels), the code of 0, and by the parity of the row and of the column, and by
# channel: the codes from 0 to 1, and whether it is R, G or B.
Coded = tuple[np.ndarray, float, np.ndarray, np.ndarray]


def stage_name(given: object) -> str:
    """Return the name of a user's stage in its plain spelling."""
    return re.sub("^after_", AFTER, str(given).strip().lower())


class UserStage(Stage):
    """Runs a function in place of a built-in stage, or after one."""

    def __init__(
        self, setup: Setup, name: str, function: Callable[..., Any], label: str, anchor: type[Stage]
    ) -> None:
        """`anchor` is the built-in stage that `name` refers to, and messages call the function `label`."""
        super().__init__(setup)
        assert anchor.reads and anchor.writes
        self.name, self.function, self.label = name, function, f"{name}={label}"
        self.replaced = anchor(setup) if name == anchor.name else None
        self.source, self.target = anchor.reads if self.replaced else anchor.writes, anchor.writes
        self.phase, self.output_form = anchor.phase, anchor.output_form

    def configure(self, mode: Mode) -> list[Call]:
        self._aside = Program([self.replaced.stand_aside(mode) if self.replaced else []], self.backend)
        return [Call(self._run)]

    def review(self) -> Iterable[str]:
        idle = self.why_idle(self.work.frame)
        return [idle] if idle else self.replaced.review() if self.replaced else ()

    def report(self, view: FrameContext) -> None:
        if self.target.domain == "display":
            view.picture = self.work.picture.copy()

    def why_idle(self, frame: Frame) -> str | None:
        """Return a warning if the function is a demosaic and the frame needs none."""
        is_idle = (self.source.domain, self.target.domain) == ("bayer", "linear") and not frame.layout.order
        return f"The frame is RGB already, so {self.label} did not run." if is_idle else None

    def _run(self) -> int:
        work = self.work
        if self.why_idle(work.frame):
            return IDLE
        source, lacking = self._coded(self.source), np.zeros(3)
        image = np.empty(source[0].shape, np.float32)
        deepest = _to_floats(source, image, lacking)
        self._aside.run(rows_of(work.frame))
        target, in_place = self._coded(self.target), self.source is self.target
        codes = _without_lone_channel(target[0])
        try:
            frame = _with_clip_level(work.frame, self.state.clip_level)
            result = call(self.function, self.label, f"{_CONTRACT}.", _without_lone_channel(image), frame)
            result = self._as_floats(result, codes.shape).reshape(target[0].shape)
        except IspError as error:
            raise StageError(f"{work.frame.name}: {error}") from error.__cause__

        gains, lifts = np.ones(3), lacking / _counts(source) * (self.phase is Phase.FRONT_END)
        if lifts.any() and (in_place or self.source.domain == "bayer"):
            gains, lifts = _gains_and_lifts(result, source, _DARK * deepest, lifts)
        beyond = np.zeros(codes.shape[:2], np.bool_)
        saturations = _to_codes(result, target, (in_place, gains, lifts), self._limits(), beyond)
        if saturations:
            self.target.invalidate(work, beyond)
        is_planar = codes.ndim == 3 and self.target.domain != "display"
        self.output = np.moveaxis(codes, -1, 0) if is_planar else codes
        return saturations

    def _coded(self, image: Image) -> Coded:
        codes, black, white = image.codes(self.work)
        colours, spans = np.broadcast_to(np.arange(3), (2, 2, 3)), np.subtract(white, black, dtype=np.float64)
        if codes.ndim == 2:
            sites = np.arange(4).reshape(2, 2, 1) ^ red_site(str(self.work.mode.layout.order))
            codes, colours, spans = codes[..., None], (sites + 1) // 2, spans[..., None]
        return codes, float(black), np.broadcast_to(spans, colours.shape).copy(), colours.copy()

    def _limits(self) -> tuple[float, float, float]:
        """Return the output's lowest and highest code, and what rounding adds before it cuts."""
        form, precision = str(self.output_form), self.precision
        if form == INTEGER:
            return 0.0, np.inf, 0.5
        if form == "demosaic" and not self.work.mode.layout.order:
            form = "pixel"
        return float(precision.lowest(form)), float(precision.highest(form)), 0.5 * (not precision.floating)

    def _as_floats(self, result: Any, shape: tuple[int, ...]) -> np.ndarray:
        if not isinstance(result, np.ndarray):
            raise self._refusal("nothing" if result is None else f"a {type(result).__name__}", shape)
        if result.shape != shape:
            raise self._refusal(f"the shape {result.shape}", shape)
        if result.dtype.kind != "f":
            raise self._refusal(f"{result.dtype} values", shape)
        with np.errstate(over="ignore"):
            floats = np.ascontiguousarray(result, np.float32)
        if np.isnan(floats.min()):
            raise self._refusal("NaN", shape)
        return floats

    def _refusal(self, returned: str, shape: tuple[int, ...]) -> IspError:
        return IspError(
            f"{self.label}: it returned {returned}. {_CONTRACT} from 0 to 1, of the shape {shape}."
        )


def _without_lone_channel(image: np.ndarray) -> np.ndarray:
    return image[..., 0] if image.shape[2] == 1 else image


def _with_clip_level(frame: Frame, level: int) -> Frame:
    """Return the frame with the white level that the pipeline uses, which is the 1 of its images."""
    r, gr, gb, b = (min(white, level) for white in frame.white)
    return frame if level >= max(frame.white) else replace(frame, white=(r, gr, gb, b))


def _counts(image: Coded) -> np.ndarray:
    """Return about how many values of R, G and B an image has."""
    codes, _, _, colours = image
    return np.bincount(colours.ravel()) * codes.size / colours.size


def _gains_and_lifts(
    result: np.ndarray, image: Coded, dark: float, lacking: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a function's gain on R, G and B, and what is to be taken off all of each.

    `lacking` is how far below 0 the image's values lay on average. Those that the function left at 0 are put
    back, times the gain. The others have lifted the result fully after a blur, and not at all after a median.
    The means of the values under `dark` tell how much, where those of all would follow the lamps.
    """
    sums = np.zeros((5, 3))
    _sum_shadows(result, image, dark, sums)
    given, restored = sums[1:3] / _counts(image)
    returned = sums[4] / np.maximum(sums[3], 1) * sums[0] / _counts(image)
    gains = np.divide(returned, given, out=np.ones(3), where=given > 0)
    excess = (returned - gains * restored) - (given - lacking)
    return gains, np.clip(excess, 0, np.maximum(lacking - restored, 0))


@kernel
def _to_floats(source: Coded, image: np.ndarray, lacking: np.ndarray) -> float:
    """Fill `image`, held in 0 to 1. Sum by colour how far values lay below 0, and return the furthest."""
    (codes, black, spans, colours), deepest = source, 0.0
    for y in range(len(codes)):
        for c in range(codes.shape[2]):
            for first in range(2):
                row, out, scale = codes[y, first::2, c], image[y, first::2, c], 1 / spans[y & 1, first, c]
                below = 0.0
                for x in range(len(row)):
                    value = (row[x] - black) * scale
                    out[x] = min(max(value, 0.0), 1.0)
                    below, deepest = below + max(-value, 0.0), max(deepest, -value)
                lacking[colours[y & 1, first, c]] += below
    return deepest


@kernel
def _sum_shadows(result: np.ndarray, image: Coded, dark: float, sums: np.ndarray) -> None:
    """Sum by colour where the image is under `dark`.

    The rows of `sums` are the count and the sum of the values given, what is put back, and the count and the
    sum of the values returned. A demosaic returns three values for each that it is given.
    """
    codes, black, spans, colours = image
    spread = result.shape[2] // codes.shape[2]
    for y in range(len(codes)):
        for c in range(result.shape[2]):
            for first in range(2):
                row, new = codes[y, first::2, c // spread], result[y, first::2, c]
                scale, colour = 1 / spans[y & 1, first, c // spread], colours[y & 1, first, c // spread]
                count = given = returned = restored = 0.0
                for x in range(len(row)):
                    value = (row[x] - black) * scale
                    if value < dark:
                        count, given = count + 1, given + max(value, 0.0)
                        returned += min(max(new[x], 0.0), 1.0)
                        restored += max(-value, 0.0) * (new[x] == 0)
                sums[0, colour] += count / spread
                sums[1, colour] += given / spread
                sums[2, colour] += restored * (spread == 1)
                sums[3, c if spread > 1 else colour] += count
                sums[4, c if spread > 1 else colour] += returned


@kernel
def _to_codes(
    result: np.ndarray,
    target: Coded,
    changes: tuple[bool, np.ndarray, np.ndarray],
    limits: tuple[float, float, float],
    beyond: np.ndarray,
) -> int:
    """Store the result, rounded half up and saturated. Mark the pixels above 1; return the saturations."""
    (codes, black, spans, colours), (in_place, gains, lifts), (lowest, highest, half) = (
        target,
        changes,
        limits,
    )
    saturations = 0
    for y in range(len(codes)):
        for c in range(codes.shape[2]):
            for first in range(2):
                row, out, marks = result[y, first::2, c], codes[y, first::2, c], beyond[y, first::2]
                span, colour = spans[y & 1, first, c], colours[y & 1, first, c]
                zero, white, gain = black - lifts[colour] * span, black + span, gains[colour] * in_place
                top = min(highest, np.floor(white + half) if half else white)
                owed = 0.0  # noise that a gain takes under the lowest code goes to the next samples
                for x in range(len(row)):
                    code = zero + row[x] * span
                    if row[x] == 0:
                        owed += gain * max(black - out[x], 0.0)
                    elif row[x] == 1 and in_place and out[x] >= white:
                        continue  # the function got it as 1
                    paid = min(owed, max(code - lowest, 0.0))
                    code, owed = code - paid, owed - paid
                    code = np.floor(code + half) if half else code
                    if not lowest <= code <= top:
                        marks[x] |= code > white + half
                        saturations += code > white + half or code < lowest
                        code = max(min(code, top), lowest)
                    out[x] = code
    return saturations
