"""Random coloured light on a viewfinder, in place. These are alterations, as in `augment`."""

import numpy as np

from isp.stages.viewfinder import Viewfinder

_STOPS = 1.0  # red and blue each lie within this of green


def _random_light(rng: np.random.Generator) -> np.ndarray:
    """(3, 1, 1). Its largest channel is 1, so nothing clips."""
    light = 2 ** (rng.uniform(-_STOPS, _STOPS, 3) * [1, 0, 1])
    return (light / light.max()).reshape(3, 1, 1)


def one_light(view: Viewfinder, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    view.planes[:] = np.rint(view.planes * _random_light(rng))
    return mask


def two_lights(view: Viewfinder, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One light fades into another over half of the frame, in a random direction."""
    y, x = (np.linspace(-1, 1, side) for side in mask.shape)
    angle, shift = rng.uniform(0, 2 * np.pi), rng.uniform(0.25, 0.75)
    share = np.clip(np.add.outer(y * np.sin(angle), x * np.cos(angle)) + shift, 0, 1)
    view.planes[:] = np.rint(view.planes * (share * _random_light(rng) + (1 - share) * _random_light(rng)))
    return mask


RELIGHTINGS = {"global": one_light, "varying": two_lights}
