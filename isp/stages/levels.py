"""The black, white and pedestal levels of a frame, as the front end's kernels take them."""

import math
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from isp.fixed.arithmetic import Number
from isp.fixed.formats import FormatTable, Rule
from isp.frame import JUSTIFIED_STEPS
from isp.result import RawStatistics
from isp.sensor.description import Levels
from isp.stages.geometry import Geometry

_PEDESTAL_DEVIATIONS, _DEFECT_DEVIATIONS, _HOT_DEVIATIONS = 6, 4, 8
_QUIET = 128


class DefectLimits(NamedTuple):
    """The levels and steps that tell a defect, as codes of `pixel`."""

    black: Number
    least_step: Number  # from a defect to its neighbours
    dead: Number  # a sample at or under it may be stuck at black
    high: Number  # and one at or over it at white: 15/16 of the range, or far above a dim frame's surfaces
    high_step: Number  # from such a sample to its neighbours
    faint_step: Number  # from a dead sample to its neighbours, in a still


def pedestal_for(noise: float) -> int:
    """How many codes below black are kept: six times the noise, up to a power of two; 0 without noise.

    Cutting noise off at black would leave its upper half, a signal that is not there.
    """
    return 1 << (math.ceil(_PEDESTAL_DEVIATIONS * noise) - 1).bit_length() if noise else 0


def hot_shift_for(statistics: RawStatistics, black: float) -> int:
    """How many times the range can be halved, up to 4, and still leave the frame's surfaces well below."""
    reach = 1.5 * (statistics.brightest - black) + _HOT_DEVIATIONS * statistics.noise
    shift, half = 0, (statistics.clip_level - black) / 2
    while statistics.noise and shift < 4 and half >= reach:
        shift, half = shift + 1, half / 2
    return shift


def least_step_for(statistics: RawStatistics, black: float) -> float:
    """How many codes a defect lies from its neighbours at least: more than noise, and enough to be seen.

    It is rounded up to three significant bits, so that the frames of a steady scene share their levels.
    """
    visible = (min(statistics.brightest, statistics.clip_level) - black) / 128
    spare = 65536 - statistics.clip_level
    code = spare if spare in JUSTIFIED_STEPS else 1
    noise = 16 * statistics.noise // code * code / 16  # as it is measured on the same samples unjustified
    mantissa, exponent = math.frexp(max(_DEFECT_DEVIATIONS * noise, visible, 2 * code))
    return math.ldexp(math.ceil(8 * mantissa), exponent - 3)


def is_quiet(statistics: RawStatistics, black: float) -> bool:
    """Whether the noise is so far under the brightest surface that mending some of it does not show."""
    return _QUIET * statistics.noise <= min(statistics.brightest, statistics.clip_level) - black


class InputLevels:
    """Lists are by position in the top-left 2×2, or for linear RGB by channel.

    Samples are left-justified in 16 bits by the white level, so a fractional black level keeps its fraction
    and one scene gives the same codes at any depth. The offset leaves a pedestal under them, so that they
    stay unsigned, and the downscale takes it off.

    Attributes
    ----------
    white
        In the frame's codes: where samples clip.
    range
        From black to white in the frame's codes, for green.
    black
        UQ0.16: what the offset subtracts, which is the black level less the `pedestal`.
    defect_limits
        UQ0.16, in the order of `DefectLimits`: those that the viewfinder needs.
    guard, scales, offsets, rule
        A total less `guard` bits, times its channel's scale, less its offset, is narrowed by `rule`.
    """

    def __init__(
        self,
        stated_black: Levels,
        stated_white: Levels,
        geometry: Geometry,
        precision: FormatTable,
        clip_level: int,
        pedestal: int,
        least_step: float,
        hot_shift: int,
        quiet: bool,
    ) -> None:
        self.geometry, self.precision = geometry, precision
        white = [min(math.ceil(level), clip_level) for level in stated_white]
        self.justify = 16 - max(white).bit_length()
        tops = [level << self.justify for level in white]
        black = [precision.constant(level, self.justify) for level in stated_black]
        black = [min(level, top - 1) for level, top in zip(black, tops, strict=True)]
        ranges = [top - level for top, level in zip(tops, black, strict=True)]
        self.pedestal = int(min(pedestal << self.justify, *black, min(ranges) // 4))

        # R, Gr, Gb and B at each position
        channels = [site ^ geometry.red_site for site in range(4)] if geometry.layout.order else [0, 1, 3]
        self.white = [white[c] for c in channels]
        extent, step = int(min(ranges)), min(math.ceil(least_step * 2**self.justify), 65535)
        high = max(extent >> hot_shift if hot_shift else extent - (extent >> 4), 1)
        dead = self.pedestal + min(step >> 3, high >> 1, extent >> 9)  # texture may pass for noise
        self.defect_limits = [self.pedestal, step, dead, self.pedestal + high, max(high >> 4, step)]
        self._faint_step = (step + 1) // 2 if quiet else step
        self.black = [black[c] - self.pedestal for c in channels]
        green = Fraction(ranges[1] + ranges[2]) / 2 if geometry.layout.order else Fraction(ranges[1])
        self.range = float(green) / (1 << self.justify)
        self.site_ranges = [ranges[c] for c in channels]
        self.channel_ranges = [ranges[0], float(green), ranges[3]]
        self._set_scales([Fraction(ranges[0]), green, Fraction(ranges[3])], geometry, precision)

    def _set_scales(self, ranges: list[Fraction], geometry: Geometry, precision: FormatTable) -> None:
        signal = "demosaic" if geometry.layout.order else "pixel"
        full_scale = geometry.area << precision.fraction(signal)
        self.guard = precision.guard(max((full_scale - 1).bit_length() - 31, 0))
        factors = [Fraction(1 << self.guard + 16, full_scale) / extent for extent in ranges]
        fraction = precision.guard(30 - math.frexp(max(factors))[1])
        self.scales = [precision.constant(float(factor), fraction) for factor in factors]
        self.offsets = [precision.constant(float(self.pedestal / extent), fraction) for extent in ranges]
        self.rule = precision.rule("viewfinder", fraction)

    @cached_property
    def for_offset(self) -> tuple[np.ndarray, float, np.ndarray, Rule]:
        """White, the factor that justifies a sample, black, and the rule of `pixel`.

        For a mosaic the arrays are (2, width), for even and odd rows. For RGB they go by channel.
        """
        precision, geometry = self.precision, self.geometry
        white, black = np.array(self.white, np.uint16), np.array(self.black, precision.dtype(np.int32))
        if geometry.layout.order:
            white, black = (np.tile(a.reshape(2, 2), geometry.width // 2 + 1) for a in (white, black))
        return white, precision.constant(1, self.justify), black, precision.rule("pixel", 16)

    @cached_property
    def for_defects(self) -> tuple[np.ndarray, DefectLimits]:
        """White for each column, by the row's parity or by channel, and the limits, as codes of `pixel`."""
        white, justify, black, _ = self.for_offset
        tops = white.astype(black.dtype) * black.dtype.type(justify) - black
        if not self.geometry.layout.order:
            tops = np.repeat(tops[:, None], self.geometry.width, axis=1)
        limits = np.divide([*self.defect_limits, self._faint_step], 1 << 16)
        codes = self.precision.quantise(limits, "pixel", np.int32)
        return self.precision.quantise(tops / (1 << 16), "pixel", np.int32), DefectLimits(*codes)

    @cached_property
    def for_downscale(self) -> tuple[int, np.ndarray, np.ndarray, Rule]:
        scales, offsets = np.array([self.scales, self.offsets], self.precision.dtype(np.int64))
        return self.guard, scales, offsets, self.rule

    def ends(self, signal: str, is_mosaic: bool) -> tuple[float, np.ndarray]:
        """Return the codes of black and white in a full-size image, by 2×2 or by channel."""
        scale = 2.0 ** (self.precision.fraction(signal) - 16)
        ranges = np.reshape(self.site_ranges, (2, 2)) if is_mosaic else np.array(self.channel_ranges)
        return self.pedestal * scale, (ranges + self.pedestal) * scale
