"""Opponent colours, and gradients relative to intensity."""

import numpy as np

from isp.fixed.arithmetic import Number, like, narrow, quotient, word
from isp.fixed.jit import kernel
from isp.precision import Rule


@kernel
def to_opponents(planes: np.ndarray) -> None:
    """(3, pixels) of R, G, B become R - G, R + G - 2B and R + G + B in place.

    Exact: signed, with the fraction of `tone` and two more whole bits.
    """
    first, second, third = planes[0], planes[1], planes[2]
    for i in range(len(first)):
        r, g, b = first[i], second[i], third[i]
        first[i], second[i], third[i] = r - g, r + g - b - b, r + g + b


@kernel
def divide_gradients(
    gradients: np.ndarray, intensity: np.ndarray, floor: Number, gain: Number, rule: Rule
) -> int:
    """Each gradient becomes gradient × `gain` / max(intensity, `floor`); return the saturations.

    `intensity` is in phases (see `sift.deal_phases`). A gradient's size is below 2**11 and `gain`
    below 2**20, so their product fits 32 bits. The quotient is rounded down and narrowed to `tone`,
    then takes its sign back, so that opposite directions round alike.
    """
    floor, gain = like(intensity, floor), word(gain)
    saturations = np.int32(0)
    for y in range(gradients.shape[0]):
        for x in range(gradients.shape[1]):
            run, divisors = gradients[y, x], intensity[y + 1, x + 1]
            for i in range(len(run)):
                size, overflowed = narrow(quotient(word(abs(run[i]) * gain), max(divisors[i], floor)), rule)
                run[i] = -size if run[i] < 0 else size
                saturations = np.int32(saturations + overflowed)
    return int(saturations)


@kernel
def divide_chroma(planes: np.ndarray, floor: Number, one: Number) -> None:
    """The first two opponents become opponent × `one` / max(intensity, `floor`), toward zero, in place.

    Neither is over twice the intensity, so with `one` up to 2**12 they and their differences fit 16 bits.
    """
    intensity, floor, one = planes[2], like(planes, floor), word(one)
    for c in range(2):
        chroma = planes[c]
        for i in range(len(chroma)):
            chroma[i] = quotient(word(chroma[i] * one), max(intensity[i], floor))


@kernel
def scale_gradients(gradients: np.ndarray, gain: Number, rule: Rule) -> int:
    """Multiply flat gradients by `gain`; return the saturations.

    Sizes are below 2**14 and `gain` below 2**16. The product is narrowed to `tone`, then takes its sign back.
    """
    gain, saturations = word(gain), np.int32(0)
    for i in range(len(gradients)):
        size, overflowed = narrow(word(abs(gradients[i]) * gain), rule)
        gradients[i] = -size if gradients[i] < 0 else size
        saturations = np.int32(saturations + overflowed)
    return int(saturations)
