"""From a segment's mean colour to a better light: as published, or learned."""

from functools import lru_cache

import numpy as np

from isp.awb.segments import Segment
from isp.errors import IspError
from isp.kernels import memory as kernels
from isp.model import Category, MemoryColour
from isp.precision import Precision
from isp.sensor import Matrix, Sensor
from isp.stages.viewfinder import Viewfinder

OTHER_ESTIMATOR = "other"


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
    """Part of the way to the light that takes the mean to the ellipse's centre, and part of the way to daylight."""

    def __init__(
        self, category: Category, colour: MemoryColour, estimator: str, precision: Precision
    ) -> None:
        super().__init__(colour, precision)
        self.precision = precision
        self.layers = {}
        for has_daylight in (False, True):
            keys = step_key(estimator, has_daylight), step_key(OTHER_ESTIMATOR, has_daylight)
            if step := category.steps.get(keys[0]) or category.steps.get(keys[1]):
                if (step.hidden.shape[1], len(step.output)) != (
                    kernels.STEP_INPUTS + 1,
                    kernels.STEP_OUTPUTS,
                ):
                    raise IspError(f"the model's step for {category.name} is damaged. Train the model again.")
                layers = [precision.quantise(w, "step", np.int64) for w in (step.hidden, step.output)]
                scratch = precision.scalars(np.zeros(kernels.STEP_OUTPUTS + len(step.hidden)))
                self.layers[has_daylight] = *layers, precision.fraction("step"), scratch
        self.inputs = precision.scalars(np.zeros(kernels.STEP_INPUTS))
        self.daylight = lru_cache(16)(precision.scalars)

    def measure(self, view: Viewfinder, initial: np.ndarray, segment: Segment, score: float) -> np.ndarray:
        """The network's inputs, as scalars. The segment was taken under gray-world."""
        sensor: Sensor = view.sensor
        remembered = np.empty_like(initial)
        kernels.move_light(
            view.grey_light, segment.mean, self.ellipse[0], self.inverse(sensor.ccm), remembered
        )
        daylight = self.daylight(sensor.d65_white) if sensor.d65_white else initial
        evidence = (
            self.precision.constant(x, self.precision.scalar_fraction)
            for x in (segment.count / segment.mask.size, score)
        )
        kernels.step_inputs(initial, remembered, daylight, view.grey_light, *evidence, self.inputs)
        return self.inputs

    def take(
        self, view: Viewfinder, initial: np.ndarray, segment: Segment, score: float
    ) -> np.ndarray | None:
        """The refined light with a green of 1, or None when the network has no trust in a step."""
        if not (layers := self.layers.get(view.sensor.d65_white is not None)):
            return None
        light = np.empty_like(initial)
        kernels.learned_step(initial, self.measure(view, initial, segment, score), *layers, light)
        return light if layers[-1][0] > 0 else None
