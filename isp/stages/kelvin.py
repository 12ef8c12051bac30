"""The colour temperature of the frame's light, where the sensor can tell it."""

import numpy as np
from numpy.typing import ArrayLike

from isp.context import Mode
from isp.fixed.arithmetic import (
    Number,
    times,
)
from isp.fixed.arrays import (
    Scalars,
    Scalars_2D,
)
from isp.fixed.formats import SCALAR
from isp.fixed.kernels import Call, entry
from isp.sensor.srgb import SRGB_TO_XYZ
from isp.stage import Phase, Stage
from isp.stages.temperature import KILO, OUTSIDE_CALIBRATION, curve_of_greys, in_steps, nearest_grey
from isp.workspace import FrameState

_KELVIN_STEP = 10
# Kelvin, and a black body's CIE 1960 u and v.
_BLACK_BODIES = (
    (1540, 0.35260, 0.36044),
    (1750, 0.32816, 0.36035),
    (2000, 0.30504, 0.35907),
    (2220, 0.28877, 0.35717),
    (2500, 0.27217, 0.35407),
    (2860, 0.25579, 0.34947),
    (3330, 0.24019, 0.34312),
    (3850, 0.22794, 0.33627),
    (4550, 0.21665, 0.32790),
    (5260, 0.20892, 0.32057),
    (6250, 0.20180, 0.31218),
    (7690, 0.19558, 0.30302),
    (10000, 0.19032, 0.29326),
    (14290, 0.18611, 0.28341),
    (25000, 0.18293, 0.27407),
)
_FURTHEST = 0.15  # of u or v; about the 0.05 from a black body beyond which the CIE gives no temperature


class Kelvin(Stage):
    """Finds the light on a tuning file's curve of greys, or else among the colours of black bodies.

    The latter needs the sensor's matrix and its daylight white. The stage has no output of its own.
    """

    name, phase = "kelvin", Phase.WHITE_BALANCE
    configured_by = ("sensor",)

    def configure(self, mode: Mode) -> list[Call]:
        sensor, scalars = mode.sensor, self.precision.scalars
        curve, matrix, furthest = curve_of_greys(sensor, self.memory), np.eye(3), OUTSIDE_CALIBRATION
        if not len(curve) and sensor.ccm and sensor.d65_white:
            # The rows are 4X, X + 15Y + 3Z and 6Y, so that u and v take the place of R/G and B/G.
            matrix = _product([[4, 0, 0], [1, 15, 3], [0, 6, 0]], _product(SRGB_TO_XYZ, sensor.ccm))
            matrix, furthest = matrix / sensor.d65_white / 16, _FURTHEST
            curve = scalars(np.divide(_BLACK_BODIES, (KILO, 1, 1)))
            self.memory.table("black_bodies", curve, SCALAR, "kilokelvin, and CIE 1960 u and v")
            self.memory.table("light_to_uv", scalars(matrix), SCALAR, "u and v are rows 0 and 2 over row 1")
        return [
            find_kelvin.on(
                self.work.light, scalars(matrix), curve, self.precision.scalar(furthest), self.state
            )
        ]


def _product(left: ArrayLike, right: ArrayLike) -> np.ndarray:
    """Multiply 3×3 matrices without BLAS, whose last bits differ between machines."""
    terms = np.asarray(left)[:, :, None] * np.asarray(right)
    return terms[:, 0] + terms[:, 1] + terms[:, 2]


@entry
def find_kelvin(
    light: Scalars, matrix: Scalars_2D, curve: Scalars_2D, furthest: Number, state: FrameState
) -> None:
    """Set the temperature of `matrix` × `light` on a curve, rounded to 10 K. All is in scalars.

    It is 0 without a curve or a light, and for a light that lies too far from the curve.
    """
    red = times(matrix[0, 0], light[0]) + times(matrix[0, 1], light[1]) + times(matrix[0, 2], light[2])
    green = times(matrix[1, 0], light[0]) + times(matrix[1, 1], light[1]) + times(matrix[1, 2], light[2])
    blue = times(matrix[2, 0], light[0]) + times(matrix[2, 1], light[1]) + times(matrix[2, 2], light[2])
    temperature, distance = nearest_grey(curve, red, green, blue)
    is_known = state.is_measurable and len(curve) > 0 and green > 0 and distance <= furthest
    state.kelvin = in_steps(temperature, _KELVIN_STEP) if is_known else 0
