"""What the meter means to a sensor, which unlike a digital gain can bring clipped highlights back.

Clipping does not scale with exposure, so the meter is right only near its target: it cannot see how much too
bright a clipped frame is, and a loop that followed it alone would creep for many frames. The zones that are
not clipped do scale. They are therefore compared with a *reference*: the levels that they were to have in the
last frame that the meter could judge.

The kernels work on scalars, Q40.24 in int64, and round down. Factors saturate at 256 and references at ±16.
"""

import numpy as np

from firmware_sim.loop.scalars import ONE
from isp.fixed.arithmetic import SCALAR_FRACTION
from isp.fixed.kernels import kernel
from isp.stages.metering import MOST_FACTOR

_WHITE_SHARE = ONE // 50  # with more of its samples at white, the meter cannot see how bright highlights are
_NEAR = ONE // 25  # highlights at white give a factor of 1, to within the meter's top bin
_AGREES = ONE // 8  # a highlight's percentile is this unsteady where few pixels lie near it
_SEARCH = ONE // 8  # the least step down while highlights are white
_BLACK = 64 * ONE  # a frame that asks for more leaves the reference alone, for when the scene returns
_SAME_SCENE = 8  # its zones differ from the reference by less than one part in this
_WHITE, _NEAR_WHITE = 15 * ONE // 16, 3 * ONE // 4
_BRIGHTEST, _CLIPPED = 16 * ONE, -32 * ONE  # of a reference


@kernel
def sensor_factor(
    metered: int,
    floor: int,
    white: int,
    levels: np.ndarray,
    intact: np.ndarray,
    reference: np.ndarray,
    proven: bool,
) -> tuple[int, bool]:
    """Return the factor by which the sensor's exposure should change, and whether the reference is proven.

    Notes
    -----
    metered, floor      the meter's factor, and the least that highlights may hold it back to
    white               the share of its samples that are white
    levels, intact      the frame's zones
    reference           updated in place
    proven              what the previous call returned: the meter was content at the reference's levels
    """
    ratio, is_same_scene = compare_zones(levels, intact, reference)
    arrived, new_highlights = abs(ratio - ONE) <= _NEAR, count_new_highlights(levels, reference)
    if proven and ratio >= ONE - _NEAR and new_highlights * ONE > 2 * _WHITE_SHARE * len(levels):
        # It is no brighter than the reference, yet more is white: a sky or a window has come into view.
        reference[:] = 0
        ratio, is_same_scene, proven = 0, False, False
    if proven and is_same_scene and (not arrived or abs(metered - ONE) <= _AGREES):
        return ratio, True

    factor, is_judged = metered, white < _WHITE_SHARE or floor >= ONE - _NEAR // 2
    if not is_judged:
        # The scene may be another by now, so the ratio undercuts the meter only by the share that is white.
        most = min(metered, ONE)
        factor = min(max(ratio, most * max(ONE - white, ONE // 2) >> SCALAR_FRACTION), most)
        if metered >= ONE and factor < ONE - _NEAR:
            # Only highlights are too bright. They may be a lamp, so do not creep, nor pass the floor.
            factor = max(min(factor, ONE - _SEARCH), floor)
    is_content = abs(factor - ONE) <= _NEAR
    # Highlights that come slowly must add up against one reference.
    if metered > _BLACK or not (is_judged or (is_content and not (proven and new_highlights > 0))):
        return factor, proven and not is_same_scene
    for zone in range(len(levels)):
        wanted = min(max(levels[zone] * factor >> SCALAR_FRACTION, -_BRIGHTEST), _BRIGHTEST)
        reference[zone] = wanted if intact[zone] else _CLIPPED
    return factor, is_content


@kernel
def compare_zones(levels: np.ndarray, intact: np.ndarray, reference: np.ndarray) -> tuple[int, bool]:
    """Return the factor that takes the intact zones to their reference, and whether it suits each of them.

    With nothing to compare, the factor is the largest.
    """
    wanted, found, misfit = 0, 0, 0
    for zone in range(len(levels)):
        if intact[zone] and reference[zone] != _CLIPPED:
            wanted, found = wanted + reference[zone], found + levels[zone]
    if found <= 0:
        return MOST_FACTOR * ONE, False
    ratio = min(max(wanted, 0) * ONE // found, MOST_FACTOR * ONE)
    for zone in range(len(levels)):
        if intact[zone] and reference[zone] != _CLIPPED:
            misfit += abs(reference[zone] - (levels[zone] * ratio >> SCALAR_FRACTION))
    return ratio, _SAME_SCENE * misfit < wanted


@kernel
def count_new_highlights(levels: np.ndarray, reference: np.ndarray) -> int:
    """Return how many more zones are white than were anywhere near it in the reference."""
    count = 0
    for zone in range(len(levels)):
        count += int(levels[zone] > _WHITE) - int(
            reference[zone] > _NEAR_WHITE or reference[zone] == _CLIPPED
        )
    return count
