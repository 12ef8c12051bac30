"""The colour matrix, from balanced sensor RGB to linear sRGB."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from isp.context import FrameContext, Mode
from isp.fixed.arithmetic import as32, like, narrow, over, unit
from isp.fixed.formats import SCALAR, Format, FormatTable, Rule, Signal
from isp.fixed.jit import kernel
from isp.fixed.memory import Memory
from isp.sensor.description import Matrix
from isp.sensor.tuning import lux_of
from isp.stage import Image, Output, Phase, Setup, Stage
from isp.stages.balance import BALANCED, planar_codes
from isp.stages.temperature import curve_of_greys, in_steps, nearest_grey

_IDENTITY = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
_KELVIN_STEP = 10  # so that the frames of a steady scene share one matrix

LINEAR_SRGB = Image(
    "linear", lambda context, precision: planar_codes(context.srgb, context, precision.one("linear"))
)


def matrix_table(ccm: Matrix | None, memory: Memory) -> tuple[np.ndarray, Rule]:
    """Return the codes of a sensor's matrix, or of none, and the rule for `apply_matrix`."""
    codes = memory.precision.quantise(ccm or _IDENTITY, "matrix", np.int32)
    memory.table("colour_matrix", codes, "matrix", "balanced sensor RGB to linear sRGB")
    return codes, memory.precision.product_rule("linear", "balanced", "matrix")


def srgb_buffer(pixels: int, memory: Memory) -> np.ndarray:
    """Return the buffer that segmentation and rendering use in turn."""
    return memory.shared("linear" if memory.prefix else "matrix", (3, pixels), np.int16, "linear")


class ColourMatrix(Stage):
    """Applies the sensor's matrix; with a tuning file, that of the light which the gains balance."""

    name, phase, output_form, optional = "matrix", Phase.RENDER, "linear", True
    signals = {
        "matrix": Signal(True, 24, Format(16, 12), "an entry of the colour matrix", constant=True),
        "linear": Signal(False, 15, Format(14, 14), "a linear sRGB value, after the matrix"),
    }
    reads, writes = BALANCED, LINEAR_SRGB
    configured_by = ("sensor", "image_size")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.is_skipped = self.name in setup.skip

    @classmethod
    def build(cls, setup: Setup, earlier: Sequence[Stage]) -> list[Stage]:
        return [cls(setup)]  # when skipped, it still brings the image into the format of `linear`

    @classmethod
    def check(cls, precision: FormatTable) -> None:
        mixed = 3 * precision.highest("balanced") * precision.highest("matrix")
        precision.require_fits(
            mixed, "balanced", "matrix", rule=precision.product_rule("linear", "balanced", "matrix")
        )

    def configure(self, mode: Mode) -> None:
        precision, memory, tuning = self.precision, self.memory, mode.sensor.tuning
        self.out = srgb_buffer(math.prod(mode.image_size), memory)
        self.matrix, self.rule = matrix_table(mode.sensor.ccm, memory)
        if self.is_skipped:
            self.matrix = precision.quantise(_IDENTITY, "matrix", np.int32)
        self.tuning = tuning if tuning and len(tuning.matrices) and not self.is_skipped else None
        if tuning:
            self.curve = curve_of_greys(mode.sensor, memory)
            self.blended = lru_cache(64)(
                lambda *at: precision.quantise(np.array(tuning.matrix(*at)), "matrix", np.int32)
            )
            matrices = precision.quantise(tuning.matrices[:, 1:], "matrix", np.int32)
            memory.table(
                "tuned_matrices", matrices, "matrix", "by temperature; the preview's is interpolated"
            )
            memory.table(
                "tuned_kelvins",
                precision.scalars(tuning.matrices[:, 0]),
                SCALAR,
                "the temperatures of tuned_matrices",
            )
            memory.table(
                "tuned_saturations",
                precision.scalars(tuning.saturations),
                SCALAR,
                "lux, and the factor on chroma",
            )

    def run(self, context: FrameContext) -> Output:
        matrix, context.srgb = self.matrix, self.out
        if self.tuning:
            saturation = round(self.tuning.saturation(lux_of(context.frame.metadata)), 2)
            matrix = self.blended(_kelvin_of_gains(self.curve, context.gains), saturation)
        return self.out, apply_matrix(context.balanced, matrix, self.rule, self.out)


@kernel
def _kelvin_of_gains(curve: np.ndarray, gains: np.ndarray) -> int:
    """Return the kelvin of the light that codes of `gain` balance. A gain of 0 counts as 1 code."""
    one = like(gains, 1)
    r = gains[0] if gains[0] > 0 else one
    g = gains[1] if gains[1] > 0 else one
    b = gains[2] if gains[2] > 0 else one
    return in_steps(
        nearest_grey(curve, min(over(g, r), 64 * unit(g)), unit(g), min(over(g, b), 64 * unit(g)))[0],
        _KELVIN_STEP,
    )


@kernel
def apply_matrix(balanced: np.ndarray, matrix: np.ndarray, rule: Rule, out: np.ndarray) -> int:
    """`matrix` × `balanced`, summed in 32 bits and narrowed to `linear`."""
    red, green, blue = balanced[0], balanced[1], balanced[2]
    saturations = np.int32(0)
    for c in range(3):
        plane, from_r, from_g, from_b = out[c], matrix[c, 0], matrix[c, 1], matrix[c, 2]
        for i in range(len(plane)):
            plane[i], overflowed = narrow(as32(from_r * red[i] + from_g * green[i] + from_b * blue[i]), rule)
            saturations = np.int32(saturations + overflowed)
    return int(saturations)
