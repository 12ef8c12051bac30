"""The black, white and pedestal levels of a frame, and the limits of its defects, from its raw statistics.

Samples are left-justified in 16 bits by the white level, so a fractional black level keeps its fraction and
one scene gives the same codes at any depth. The offset leaves a pedestal under them, so that they stay
unsigned, and the downscale takes it off.
"""

import math
from typing import NamedTuple

import numpy as np

from isp.context import Mode
from isp.fixed.arithmetic import (
    Number,
    like,
    narrow,
    shifted_ratio,
    unit,
)
from isp.fixed.arrays import (
    Int32_1D,
    Int32_2D,
    Int64_1D,
)
from isp.fixed.formats import FormatTable, Rule
from isp.fixed.kernels import Call, entry, kernel
from isp.fixed.memory import Record
from isp.frame import JUSTIFIED_STEPS
from isp.stage import Phase, Setup, Stage
from isp.stages.geometry import geometry_of
from isp.workspace import NOISE_FRACTION, FrameState, Workspace

_PEDESTAL_DEVIATIONS, _DEFECT_DEVIATIONS, _HOT_DEVIATIONS = 6, 4, 8
_JUSTIFIED_BITS = sum(JUSTIFIED_STEPS)
_QUIET = 128  # noise is so many times under the brightest surface where mending some of it does not show
_MOST_NOISE = 256  # times the range; only statistics that a caller gives come near it
_DEMOSAIC_SAMPLES = 2.25  # the demosaic smooths about as much as averaging so many more samples


class Scaling(Record):
    """The numbers of `Levels`."""

    justify: int  # the left shift from a sample to UQ0.16
    pedestal: int  # UQ0.16
    bias: Number  # of the downscale's rule
    shift: Number


class Levels(NamedTuple):
    """Those of one frame.

    The first three go by position in the top-left 2×2, or for linear RGB by channel.
    """

    white: Int32_1D  # in the frame's codes: where samples clip
    black: Int32_1D  # UQ0.16: what the offset subtracts, which is the black level less the pedestal
    ranges: Int64_1D  # UQ0.16: from black to white
    limits: Int32_1D  # codes of `pixel`, in the order of `DefectLimits`
    scales: Int64_1D  # by channel: a total of the downscale, times its scale, less its offset, is narrowed
    offsets: Int64_1D
    scaling: Scaling


class Stated(NamedTuple):
    """What the frame's format and size state."""

    white: Int32_1D  # as in `Levels`
    blacks: Int32_2D  # for each shift that may justify them
    highest_black: int
    places: Int32_1D  # of red, the two greens and blue
    area: int  # the sum of the downscale's weights
    area_bits: int  # a channel's factor is 2 to this over the area and over twice its range
    noise_left: Number  # the share of a sample's deviation that a viewfinder pixel has
    limit_rule: Rule  # from UQ0.16 to `pixel`
    least_fraction: int  # of the scales; 0 for floats, which need none
    rounding: Number  # 1 if `viewfinder` rounds to the nearest


class DeriveLevels(Stage):
    """Gives the levels of the front end, and the viewfinder's noise. It has no output of its own."""

    name, phase = "levels", Phase.FRONT_END
    configured_by = ("size", "layout", "black", "white", "image_size")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        memory = self.memory.within(self.name)
        self.work.levels = Levels(
            memory.kept("white", 4, np.int32),
            memory.kept("black", 4, np.int32, "UQ0.16"),
            memory.kept("ranges", 4, np.int64, "UQ0.16"),
            memory.kept("limits", 6, np.int32, "pixel"),
            memory.kept("scales", 3, np.int64, "31 bits"),
            memory.kept("offsets", 3, np.int64, "exact sums"),
            memory.record("scaling", Scaling),
        )

    def configure(self, mode: Mode) -> list[Call]:
        precision, geometry = self.precision, geometry_of(mode)
        # R, Gr, Gb and B at each position
        channels = [site ^ geometry.red_site for site in range(4)] if mode.layout.order else [0, 1, 3, 2]
        blacks = np.outer(2.0 ** np.arange(16), np.take(mode.black, channels))
        # In a frame that is smaller than the output, neighbours differ by texture far more than by noise.
        samples = math.prod(mode.size) / math.prod(mode.image_size)
        least_fraction = precision.fraction("viewfinder") + precision.guard(1)
        stated = Stated(
            np.ceil(np.take(mode.white, channels)).astype(np.int32),
            (blacks if precision.floating else np.floor(blacks + 0.5)).astype(precision.dtype(np.int32)),
            math.ceil(max(mode.black)),
            np.array(channels if mode.layout.order else [0, 1, 1, 2], np.int32),
            geometry.area,
            guard_of(mode, precision) + 17 - precision.fraction(_full_size_signal(mode)),
            precision.scalar(1 / math.sqrt(samples + _DEMOSAIC_SAMPLES) if samples >= 1 else 0),
            precision.saturating_rule("pixel", 16),
            least_fraction,
            precision.rule("viewfinder", least_fraction).bias,
        )
        return [derive_levels.on(stated, self.state, self.work.levels)]


def _full_size_signal(mode: Mode) -> str:
    return "demosaic" if mode.layout.order else "pixel"


def guard_of(mode: Mode, precision: FormatTable) -> int:
    """Return the bits that are cut from a total of the downscale to leave 31."""
    full_scale = geometry_of(mode).area << precision.fraction(_full_size_signal(mode))
    return precision.guard(max((full_scale - 1).bit_length() - 31, 0))


def ends_of(work: Workspace, is_demosaiced: bool) -> tuple[float, np.ndarray]:
    """Return the codes of black and white in a full-size image, by 2×2 or by channel."""
    mode, pedestal, ranges = work.mode, work.levels.scaling.pedestal, work.levels.ranges
    scale = 2.0 ** (work.precision.fraction(_full_size_signal(mode) if is_demosaiced else "pixel") - 16)
    if mode.layout.order and is_demosaiced:
        red, first, second, blue = ranges[np.arange(4) ^ geometry_of(mode).red_site]
        ranges = np.array([red, (first + second) / 2, blue])
    else:
        ranges = ranges.reshape(2, 2) if mode.layout.order else ranges[:3]
    return pedestal * scale, (ranges + pedestal) * scale


@entry
def derive_levels(stated: Stated, state: FrameState, levels: Levels) -> None:
    """Fill `levels`, and set the viewfinder's noise as a scalar, rounded half up."""
    highest = 0
    for site in range(4):
        levels.white[site] = min(stated.white[site], state.clip_level)
        highest = max(highest, levels.white[site])
    justify = 16 - _bit_length(highest)
    extent: Number = 65536
    pedestal: Number = _pedestal(state.raw_noise) << justify
    for site in range(4):
        top = np.int64(levels.white[site]) << justify
        levels.black[site] = min(stated.blacks[justify, site], top - 1)
        levels.ranges[site] = top - levels.black[site]
        extent = min(extent, np.int64(levels.ranges[site]))
        pedestal = min(pedestal, np.int64(levels.black[site]), extent // 4)
    for site in range(4):
        levels.black[site] -= pedestal
    levels.scaling.justify, levels.scaling.pedestal = justify, pedestal
    _set_limits(stated, state, extent, levels)
    _set_scales(stated, levels)
    green = _doubled_range(stated, levels, 1)
    noise: Number = shifted_ratio(state.raw_noise * stated.noise_left, 8 * green, justify)
    state.noise = min(noise, _MOST_NOISE * unit(noise))  # later products must fit 64 bits


@kernel
def _bit_length(number: Number) -> int:
    bits = 0
    while number >> bits:
        bits += 1
    return bits


@kernel
def is_justified_step(step: Number) -> bool:
    """Whether it is one code of 14, 12, 10 or 8 bits, at the top of 16."""
    return step & (step - 1) == 0 and step & _JUSTIFIED_BITS != 0


@kernel
def _pedestal(noise: int) -> int:
    """How many codes below black are kept: six times the UQ16.4 noise, up to a power of two; 0 without noise.

    Cutting noise off at black would leave its upper half, a signal that is not there.
    """
    return 1 << _bit_length((_PEDESTAL_DEVIATIONS * noise - 1) >> NOISE_FRACTION) if noise else 0


@kernel
def _hot_shift(state: FrameState, black: int) -> int:
    """How many times the range can be halved, up to 4, and still leave the frame's surfaces well below."""
    reach, shift = 24 * (state.brightest - black) + _HOT_DEVIATIONS * state.raw_noise, 0  # in sixteenths
    while state.raw_noise and shift < 4 and 8 * (state.clip_level - black) >= reach << shift:
        shift += 1
    return shift


@kernel
def _least_step(state: FrameState, surface: int) -> int:
    """How far a defect lies from its neighbours at least, in 128ths of a code, rounded up to three bits.

    That is more than noise, and enough to be seen on the brightest `surface`.
    """
    code = 65536 - state.clip_level if is_justified_step(65536 - state.clip_level) else 1
    noise = state.raw_noise // code * code  # as it is measured on the same samples unjustified
    step = max(8 * _DEFECT_DEVIATIONS * noise, surface, 256 * code)
    spare = _bit_length(step) - 3
    return (((step - 1) >> spare) + 1) << spare


@kernel
def _set_limits(stated: Stated, state: FrameState, extent: int, levels: Levels) -> None:
    """Find the defects' limits in UQ0.16, for the narrowest range `extent`, and narrow them to `pixel`."""
    surface, pedestal = min(state.brightest, state.clip_level) - stated.highest_black, levels.scaling.pedestal
    step = min(((_least_step(state, surface) << levels.scaling.justify) + 127) >> 7, 65535)
    hot_shift = _hot_shift(state, stated.highest_black)
    high = max(extent >> hot_shift if hot_shift else extent - (extent >> 4), 1)
    dead = min(step >> 3, high >> 1, extent >> 9)  # texture may pass for noise
    faint_step = (step + 1) // 2 if _QUIET * state.raw_noise <= surface << NOISE_FRACTION else step
    limits = levels.limits
    limits[0], limits[1], limits[2], limits[3] = pedestal, step, pedestal + dead, pedestal + high
    limits[4], limits[5] = max(high >> 4, step), faint_step
    for i in range(len(limits)):
        limits[i] = narrow(limits[i], stated.limit_rule)[0]


@kernel
def _doubled_range(stated: Stated, levels: Levels, channel: int) -> Number:
    """Twice the range of red or blue, or the sum of those of the greens."""
    return (
        levels.ranges[stated.places[channel + channel // 2]]
        + levels.ranges[stated.places[channel + (channel > 0)]]
    )


@kernel
def _set_scales(stated: Stated, levels: Levels) -> None:
    """Give the largest scale 30 bits. Scales and offsets are rounded half up."""
    fraction = stated.least_fraction
    if fraction:
        narrowest = min(
            _doubled_range(stated, levels, 0),
            _doubled_range(stated, levels, 1),
            _doubled_range(stated, levels, 2),
        )
        fraction = max(29 + _bit_length(stated.area * np.int64(narrowest) - 1) - stated.area_bits, fraction)
    for channel in range(3):
        extent = _doubled_range(stated, levels, channel)
        levels.scales[channel] = shifted_ratio(
            like(extent, 1), stated.area * extent, stated.area_bits + fraction
        )
        levels.offsets[channel] = shifted_ratio(like(extent, 2 * levels.scaling.pedestal), extent, fraction)
    spare = fraction - stated.least_fraction
    levels.scaling.shift, levels.scaling.bias = spare + (fraction > 0), stated.rounding * (1 << spare)


@kernel
def viewfinder_rule(rule: Rule, levels: Levels) -> Rule:
    """Return the rule of `viewfinder` for a total times its scale."""
    return Rule(rule.left, levels.scaling.bias, levels.scaling.shift, rule.lowest, rule.highest, rule.mask)
