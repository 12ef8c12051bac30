"""From a segment's mean colour to a better light: as published, or learned."""

from functools import lru_cache

import numpy as np

from isp.awb.segments import Segment
from isp.errors import IspError
from isp.kernels import refine as kernels
from isp.kernels.refine import STEP_INPUTS, STEP_LIGHTS, STEP_OUTPUTS
from isp.model import Category, MemoryColour
from isp.precision import Precision
from isp.sensor.description import Matrix
from isp.stages.viewfinder import Viewfinder

OTHER_ESTIMATOR = "other"
# These know the colours of sky and foliage already: a learned step would only add noise.
NEVER_STEPPED = ("learned",)


def step_key(estimator: str, has_daylight: bool) -> str:
    """A category has a step for each family of estimators, with and without `d65_white`."""
    return f"{estimator}+daylight" if has_daylight else estimator


def invert(matrix: Matrix) -> np.ndarray:
    """By cofactors: LAPACK's last bits differ between machines."""
    rows = np.array(matrix)
    cofactors = np.cross(np.roll(rows, -1, axis=0), np.roll(rows, -2, axis=0))
    return cofactors.T / sum((rows[0] * cofactors[0]).tolist())


class _Step:
    def __init__(self, colour: MemoryColour, precision: Precision) -> None:
        half_lengths = np.maximum(colour.deviations.astype(np.float64) * colour.memory_radius, 2**-10)
        self.ellipse = precision.scalars(np.vstack([colour.centre, colour.axes, half_lengths]))
        self.inverse = lru_cache(16)(lambda ccm: precision.scalars(invert(ccm)))


class ClosestPointStep(_Step):
    """Equations 2 and 3: the segment's mean moves to the closest point of the memory ellipse."""

    def take(
        self, view: Viewfinder, initial: np.ndarray, segment: Segment, score: float
    ) -> np.ndarray | None:
        """The refined light with a green of 1, or None when the mean is inside the ellipse already."""
        target, light = np.empty_like(segment.mean), np.empty_like(initial)
        if not kernels.closest_point(segment.mean, self.ellipse, target):
            return None
        kernels.move_light(initial, segment.mean, target, self.inverse(view.sensor.ccm), light)
        return light


class LearnedStep(_Step):
    """A small network weighs what the ellipse, daylight and the segment's surroundings suggest."""

    def __init__(
        self, category: Category, colour: MemoryColour, estimator: str, precision: Precision
    ) -> None:
        super().__init__(colour, precision)
        self.precision, self.fraction = precision, precision.fraction("step")
        self.layers: dict[bool, list[np.ndarray]] = {}
        for has_daylight in () if estimator in NEVER_STEPPED else (False, True):
            keys = step_key(estimator, has_daylight), step_key(OTHER_ESTIMATOR, has_daylight)
            if step := category.steps.get(keys[0]) or category.steps.get(keys[1]):
                if (step.hidden.shape[1], len(step.output)) != (STEP_INPUTS + 1, STEP_OUTPUTS):
                    raise IspError(f"the model's step for {category.name} is damaged. Train the model again.")
                self.layers[has_daylight] = [
                    precision.quantise(w, "step", np.int64) for w in (step.hidden, step.output)
                ]
        units = max((len(hidden) for hidden, _ in self.layers.values()), default=0)
        self.values = precision.scalars(np.zeros(STEP_INPUTS + units + STEP_OUTPUTS))
        self.lights = precision.scalars(np.zeros((STEP_LIGHTS, 3)))
        self.daylight = lru_cache(16)(precision.scalars)

    def measure(self, view: Viewfinder, initial: np.ndarray, segment: Segment, score: float) -> np.ndarray:
        """The network's inputs, as scalars. The segment was taken under gray-world.

        The lights are: the one that takes the segment's mean to the ellipse's centre; daylight;
        gray-world; and the mean colours inside and outside the segment.
        """
        sensor, lights, cells = view.sensor, self.lights, segment.view
        kernels.move_light(
            view.grey_light, segment.mean, self.ellipse[0], self.inverse(sensor.ccm), lights[0]
        )
        lights[1] = self.daylight(sensor.d65_white) if sensor.d65_white else initial
        lights[2] = view.grey_light
        masks = segment.mask.ravel(), cells.valid.ravel()
        kernels.side_colours(cells.planes.reshape(3, -1), *masks, view.means, cells.one, lights[3], lights[4])
        constant, fraction = self.precision.constant, self.precision.scalar_fraction
        coverage = constant(segment.count / segment.mask.size, fraction)
        kernels.step_inputs(initial, lights, coverage, constant(score, fraction), self.values)
        return self.values[:STEP_INPUTS]

    def take(
        self, view: Viewfinder, initial: np.ndarray, segment: Segment, score: float
    ) -> np.ndarray | None:
        """The refined light with a green of 1, or None when the network has no trust in a step."""
        if not (layers := self.layers.get(view.sensor.d65_white is not None)):
            return None
        self.measure(view, initial, segment, score)
        light = np.empty_like(initial)
        return (
            light
            if kernels.learned_step(initial, self.values, layers[0], layers[1], self.fraction, light)
            else None
        )
