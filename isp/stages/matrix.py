"""The colour matrix, from balanced sensor RGB to linear sRGB."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isp.context import Mode
from isp.fixed.arithmetic import (
    as32,
    like,
    narrow,
    over,
    quotient,
    times,
    unit,
)
from isp.fixed.arrays import (
    Int16_2D,
    Int32_2D,
    Int64_1D,
    Scalars,
    Scalars_2D,
)
from isp.fixed.formats import SCALAR, Format, FormatTable, Rule, Signal
from isp.fixed.kernels import Call, entry, kernel, twinned
from isp.fixed.memory import Memory
from isp.sensor.description import Matrix, Sensor
from isp.sensor.tuning import LUMA
from isp.stage import Image, Phase, Setup, Stage
from isp.stages.balance import BALANCED, planar_codes
from isp.stages.temperature import KILO, curve_of_greys, held_blend, in_steps, locate, nearest_grey
from isp.workspace import MOST_KILOLUX, FrameState

_IDENTITY = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
_KELVIN_STEP = 10  # so that the frames of a steady scene get one matrix

_LARGEST = 128  # of a tuned matrix's entries and of a factor on chroma, so that no product overflows

LINEAR_SRGB = Image("linear", lambda work: planar_codes(work, "linear"))


class Mixing(NamedTuple):
    """A matrix's codes, and the rule of `apply_matrix`."""

    matrix: Int32_2D
    rule: Rule


class TunedMatrices(NamedTuple):
    """A tuning's matrices, as scalars."""

    curve: Scalars_2D  # of greys
    temperatures: Scalars  # kilokelvin
    entries: Scalars_2D  # (9, temperatures)
    kiloluxes: Scalars
    saturations: Scalars  # the factor on chroma at each of those
    luma: Scalars  # the weights of R, G and B in the grey about which chroma is scaled
    rule: Rule  # from a scalar to `matrix`


def mixing_for(ccm: Matrix | None, memory: Memory) -> Mixing:
    """Return a sensor's matrix, or none."""
    codes = memory.precision.quantise(ccm or _IDENTITY, "matrix", np.int32)
    memory.table("colour_matrix", codes, "matrix", "balanced sensor RGB to linear sRGB")
    return Mixing(codes, memory.precision.product_rule("linear", "balanced", "matrix"))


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

    def configure(self, mode: Mode) -> list[Call]:
        self.output, mixing, calls = self.work.balanced(mode), mixing_for(mode.sensor.ccm, self.memory), []
        tuned = self._tuned(mode.sensor) if mode.sensor.tuning else None
        if self.is_skipped:
            mixing = mixing._replace(matrix=self.precision.quantise(_IDENTITY, "matrix", np.int32))
        elif tuned and len(tuned.temperatures):
            mixing = mixing._replace(matrix=self.memory.buffer("blended_matrix", (3, 3), np.int32, "matrix"))
            calls.append(blend_matrices.on(tuned, self.work.gains, self.state, mixing.matrix))
        return [*calls, apply_matrix.on(self.output, mixing)]

    def _tuned(self, sensor: Sensor) -> TunedMatrices:
        tuning = sensor.tuning
        assert tuning
        precision, table, scalars = self.precision, self.memory.table, self.precision.scalars
        matrices, saturations = tuning.matrices.reshape(-1, 10), np.reshape(tuning.saturations, (-1, 2))
        codes = precision.quantise(matrices[:, 1:], "matrix", np.int32)
        table("tuned_matrices", codes, "matrix", "by temperature; the preview's is interpolated")
        table("tuned_kelvins", scalars(matrices[:, 0]), SCALAR, "the temperatures of tuned_matrices")
        table("tuned_saturations", scalars(saturations), SCALAR, "lux, and the factor on chroma")
        return TunedMatrices(
            curve_of_greys(sensor, self.memory),
            scalars((matrices[:, 0] / KILO).clip(-MOST_KILOLUX, MOST_KILOLUX)),
            scalars(matrices[:, 1:].T.clip(-_LARGEST, _LARGEST)),
            scalars((saturations[:, 0] / KILO).clip(-MOST_KILOLUX, MOST_KILOLUX)),
            scalars(saturations[:, 1].clip(-_LARGEST, _LARGEST)),
            scalars(LUMA),
            precision.saturating_rule("matrix", precision.scalar_fraction),
        )


@entry
def blend_matrices(tuned: TunedMatrices, gains: Int64_1D, state: FrameState, out: Int32_2D) -> None:
    """The matrix of the light that `gains` balance, held at the ends, with the light level's chroma.

    Products of scalars are rounded half up, and the entries are narrowed to `matrix`.
    """
    one = saturation = unit(tuned.luma[0])
    if state.kilolux >= 0 and len(tuned.saturations):
        dim, brightness = locate(tuned.kiloluxes, state.kilolux)
        saturation = held_blend(tuned.saturations, dim, brightness)
    cool, warmth = locate(tuned.temperatures, quotient(_kelvin_of_gains(tuned.curve, gains) * one, KILO))
    for column in range(3):
        luma = like(one, 0)
        for row in range(3):
            luma += times(tuned.luma[row], held_blend(tuned.entries[3 * row + column], cool, warmth))
        for row in range(3):
            chroma = held_blend(tuned.entries[3 * row + column], cool, warmth) - luma
            out[row, column] = narrow(luma + times(saturation, chroma), tuned.rule)[0]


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


@twinned
def apply_matrix(image: Int16_2D, mixing: Mixing) -> int:
    """The matrix × planes of `balanced`, summed in 32 bits and narrowed to `linear`, in place."""
    (red, green, blue), (matrix, rule), saturations = (image[0], image[1], image[2]), mixing, np.int32(0)
    rr, rg, rb, gr, gg, gb = (
        matrix[0, 0],
        matrix[0, 1],
        matrix[0, 2],
        matrix[1, 0],
        matrix[1, 1],
        matrix[1, 2],
    )
    br, bg, bb = matrix[2, 0], matrix[2, 1], matrix[2, 2]
    for i in range(len(red)):
        r, g, b = red[i], green[i], blue[i]
        red[i], first = narrow(as32(rr * r + rg * g + rb * b), rule)
        green[i], second = narrow(as32(gr * r + gg * g + gb * b), rule)
        blue[i], third = narrow(as32(br * r + bg * g + bb * b), rule)
        saturations = np.int32(saturations + first + second + third)
    return int(saturations)
