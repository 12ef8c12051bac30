"""Finding each detected category's pixels, by its wider ellipse in the chromaticity plane."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from isp.awb.estimator import warn_if_drowned
from isp.context import FrameContext, Mode
from isp.errors import IspError
from isp.fixed.arithmetic import Number, as32, as64, like, multiply_add, narrow, over, quotient
from isp.fixed.formats import INTEGER, SCALAR, Format, Rule, Signal
from isp.fixed.jit import kernel
from isp.model import MemoryColour
from isp.sensor.description import Sensor
from isp.stage import Output, Phase, Setup, Stage, of_type
from isp.stages.balance import balanced_buffer, expose, exposure_formats
from isp.stages.cells import cell_buffers, shrink
from isp.stages.matrix import apply_matrix, matrix_table, srgb_buffer

DARK = 1 / 512  # of the normalised image, whose mean is 1/8: below it chromaticity is noise
_CIRCLE_FRACTION = 12
# An image has no colours when 3 in 5 of its pixels lie within 0.03 of grey. Real scenes reach 2 in 5.
_GREY, _GREY_FIFTHS = MemoryColour(np.ones(2), np.eye(2), np.full(2, 0.03), 1, 1, 0), 3
_NO_WORDS = np.empty(0, np.int32)
NO_MATRIX = "The sensor has no colour matrix, so the light is not refined. Give one with --sensor."
NOIR = (
    "The tuning is for a NoIR camera, to which foliage is not green, so the light is not refined. "
    'If the camera has an infrared filter, add "noir": false to the tuning\'s rpi.awb.'
)


def why_unrefined(sensor: Sensor) -> str | None:
    """None when memory colours hold for this sensor."""
    if not sensor.ccm:
        return NO_MATRIX
    return NOIR if sensor.tuning and sensor.tuning.noir else None


class Chromaticity(Stage):
    """Gives (R/G, B/G) in linear sRGB, when a category with a memory colour was detected.

    As published, pixels are taken under the initial light. For a learned step they are cells under
    gray-world, as recognition saw them.
    """

    name, phase, output_form = "chromaticity", Phase.WHITE_BALANCE, "chromaticity"
    signals = {"chromaticity": Signal(False, 14, Format(13, 10), "R/G or B/G of a pixel in linear sRGB")}
    configured_by = ("sensor", "image_size")

    def __init__(self, setup: Setup, on_pixels: bool = False) -> None:
        super().__init__(setup)
        precision, self.on_cells = self.precision, setup.model.learned_step and not on_pixels
        self.categories = [category for category in setup.model.categories if category.colour]
        self.wanted = np.zeros(len(self.categories), np.bool_)
        self.exposure, self.shape = exposure_formats(precision), (0, 0)
        self.formats = (
            precision.constant(DARK, precision.fraction("linear")) or 1,
            precision.constant(1, precision.guard(15)),
            precision.rule("chromaticity", precision.guard(15)),
        )

    def configure(self, mode: Mode) -> None:
        self.matrix, self.refusal = matrix_table(mode.sensor.ccm, self.memory), why_unrefined(mode.sensor)
        memory, self.shape = self.memory, mode.image_shape
        if self.on_cells:
            memory = memory.within(self.name)
            self.cells = cell_buffers(mode.image_shape, memory)
            self.shape = self.cells[1].shape
        pixels = math.prod(self.shape)
        self.chroma = self.memory.buffer(self.name, (2, pixels), np.int16, "chromaticity")
        self.usable = self.memory.buffer("usable", pixels, np.bool_)
        self.buffers = balanced_buffer(pixels, memory), srgb_buffer(pixels, memory), self.chroma, self.usable

    def run(self, context: FrameContext) -> Output:
        recognition, self.has_run = context.recognition, False
        if self.refusal:
            context.notes.append(self.refusal)
        elif context.refines:
            warn_if_drowned(context)
            if recognition and context.grey.measurable:
                wanted = self.wanted[:] = [
                    category.name in recognition.detected for category in self.categories
                ]
                self.has_run = any(wanted)
        if not self.has_run:
            return None
        return self.chroma, self.measure(
            context, context.grey.light if self.on_cells else context.initial_light
        )

    def measure(self, context: FrameContext, light: np.ndarray) -> int:
        """Fill `chroma` and `usable` under a normalised light; return the saturations."""
        planes, valid = context.viewfinder.planes.reshape(3, -1), context.valid
        if self.on_cells:
            shrink(planes, valid, self.cells)
            planes, valid = self.cells[:2]
        return _look(
            planes,
            valid.ravel(),
            light,
            context.grey.means,
            self.exposure,
            self.matrix,
            self.formats,
            self.buffers,
        )


class Segment(Stage):
    """Gives a mask for each detected category: the pixels inside its ellipse whose colour word votes for it.

    Attributes
    ----------
    masks
        (detected, pixels), new for each frame.
    counts, means
        By category: the pixels in its mask, and their mean (R/G, B/G) as scalars.
    is_colourless
        As a black-and-white photograph is, whose trees are known by their texture and are still grey.
    """

    name, phase = "segment", Phase.WHITE_BALANCE
    signals = {
        "ellipse": Signal(
            True, 16, Format(16, 9), "an entry of the matrix that maps an ellipse to a circle", constant=True
        )
    }
    configured_by = ("sensor", "image_size")

    @classmethod
    def build(cls, setup: Setup, earlier: Sequence[Stage]) -> list[Stage]:
        return [cls(setup, of_type(Chromaticity, earlier)[-1])]

    def __init__(self, setup: Setup, source: Chromaticity) -> None:
        super().__init__(setup)
        precision, memory, categories, self.source = self.precision, self.memory, source.categories, source
        # Where the words have memory colours, their variety tells of a colourless image, and by degrees.
        self.grey_fifths = _GREY_FIFTHS if source.on_cells and not setup.model.word_memory else 5
        colours = [*(category.colour for category in categories if category.colour), _GREY]
        radii = np.array([c.deviations.astype(np.float64) * c.segment_radius for c in colours])
        centres = precision.quantise([c.centre for c in colours], "chromaticity", np.int32)
        whitening = precision.quantise([c.axes for c in colours] / radii[..., None], "ellipse", np.int32)
        self.word_count = max((len(c.votes) for c in categories if c.votes is not None), default=0)
        votes = np.ones((len(categories), self.word_count), np.bool_)
        for i, category in enumerate(categories):
            memory.table(f"{category.name}_centre", centres[i], "chromaticity", "of the segment's ellipse")
            memory.table(
                f"{category.name}_whitening", whitening[i], "ellipse", "takes that ellipse to the unit circle"
            )
            if category.votes is not None:
                votes[i] = category.votes
                memory.table(
                    f"{category.name}_votes",
                    votes[i],
                    INTEGER,
                    "whether a colour word's cells may join the segment",
                )
        self.tables = centres, whitening, votes
        self.counts = memory.buffer("segment_counts", len(colours), np.int64)
        self.means = memory.buffer("segment_means", (len(colours), 2), np.int64, SCALAR)

        fraction = precision.fraction("chromaticity") + precision.fraction("ellipse")
        kept = min(fraction, _CIRCLE_FRACTION)
        radius = precision.constant(1, kept)
        rule = (
            Rule(1.0, 0.0, 0.0, -2.0, 2.0, 0.0)
            if precision.floating
            else Rule(0, 0, fraction - kept, -2 * radius, 2 * radius, -1)
        )
        self.formats = rule, radius, precision.one("chromaticity")

    def configure(self, mode: Mode) -> None:
        pixels = math.prod(self.source.shape)
        self.memory.output(self.name, (len(self.source.categories), pixels), np.bool_, INTEGER)
        self.scratch = self.memory.buffer("segment_scratch", (2, pixels), np.bool_)
        self.word_layout = *mode.image_shape, self.word_count

    def run(self, context: FrameContext) -> Output:
        source, recognition = self.source, context.recognition
        if not (source.has_run and recognition):
            return None
        words = recognition.words if self.word_count and recognition.words is not None else _NO_WORDS
        if len(words) and (recognition.word_layout, len(words)) != (self.word_layout, len(source.usable)):
            raise IspError("the recognition is of another model or shape of frame. Recognise this view.")
        self.masks = np.empty((np.count_nonzero(source.wanted), len(source.usable)), np.bool_)
        self.is_colourless = _segment_all(
            source.chroma,
            source.usable,
            words,
            source.wanted,
            self.tables,
            self.formats,
            self.grey_fifths,
            self.scratch,
            self.masks,
            self.counts,
            self.means,
        )
        return self.masks.reshape(-1, *source.shape), 0


@kernel
def _look(
    view: np.ndarray,
    valid: np.ndarray,
    light: np.ndarray,
    means: np.ndarray,
    exposure: tuple[Any, ...],
    matrix: tuple[np.ndarray, Rule],
    formats: tuple[Any, ...],
    buffers: tuple[np.ndarray, ...],
) -> int:
    """Normalise an image, apply the matrix, and take its chromaticities; return the saturations."""
    (balanced, srgb, chroma, usable), (dark, scale, rule) = buffers, formats
    saturations = expose(view, valid, light, means, exposure, balanced)
    saturations += apply_matrix(balanced, matrix[0], matrix[1], srgb)
    return saturations + chromaticities(srgb, valid, dark, scale, rule, chroma, usable)


@kernel
def _segment_all(
    chroma: np.ndarray,
    usable: np.ndarray,
    words: np.ndarray,
    wanted: np.ndarray,
    tables: tuple[np.ndarray, ...],
    formats: tuple[Any, ...],
    grey_fifths: int,
    scratch: np.ndarray,
    masks: np.ndarray,
    counts: np.ndarray,
    means: np.ndarray,
) -> bool:
    """Segment the wanted categories; return whether over `grey_fifths` fifths of the usable pixels are grey.

    The last ellipse of `tables` is that of grey. Without `words`, every pixel may join a segment.
    """
    (centres, whitening, votes), (rule, radius, one), done = tables, formats, 0
    for i in range(len(wanted)):
        if wanted[i]:
            allowed, voting = scratch[0] if len(words) else usable, votes[i]
            for pixel in range(len(words)):
                allowed[pixel] = (
                    usable[pixel] & voting[min(np.uint32(words[pixel]), np.uint32(len(voting) - 1))]
                )
            counts[i] = segment(
                chroma, allowed, centres[i], whitening[i], rule, radius, one, masks[done], means[i]
            )
            done += 1
    if grey_fifths >= 5:
        return False
    total, flags = np.int32(0), usable.view(np.uint8)
    for pixel in range(len(flags)):
        total = np.int32(total + flags[pixel])
    return bool(
        5 * segment(chroma, usable, centres[-1], whitening[-1], rule, radius, one, scratch[1], means[-1])
        > grey_fifths * total
    )


@kernel
def chromaticities(
    linear: np.ndarray,
    valid: np.ndarray,
    dark: Number,
    scale: Number,
    rule: Rule,
    out: np.ndarray,
    usable: np.ndarray,
) -> int:
    """(R/G, B/G), toward zero with the fraction that `scale` gives, narrowed to `chromaticity`.

    A pixel is usable when it is valid and its green is above `dark`.
    """
    red, green, blue, out_red, out_blue = linear[0], linear[1], linear[2], out[0], out[1]
    dark, scale = like(linear, dark), as32(scale)
    saturations = np.int32(0)
    for i in range(len(valid)):
        divisor = max(green[i], dark)
        out_red[i], first = narrow(quotient(as32(red[i] * scale), divisor), rule)
        out_blue[i], second = narrow(quotient(as32(blue[i] * scale), divisor), rule)
        usable[i] = valid[i] & (green[i] > dark)
        saturations = np.int32(saturations + first + second)
    return int(saturations)


@kernel
def segment(
    chroma: np.ndarray,
    usable: np.ndarray,
    centre: np.ndarray,
    whitening: np.ndarray,
    rule: Rule,
    radius: Number,
    one: Number,
    inside: np.ndarray,
    mean: np.ndarray,
) -> int:
    """Mark the usable pixels inside an ellipse; return their count and put their scalar mean in `mean`.

    `whitening` maps the ellipse to a circle of `radius`. Its 32-bit products are narrowed by `rule`,
    which saturates outside the circle. `one` is the 1 of `chromaticity`.
    """
    red, blue = chroma[0], chroma[1]
    red0, blue0, limit = centre[0], centre[1], as32(radius * radius)
    ur, ub, vr, vb = whitening[0, 0], whitening[0, 1], whitening[1, 0], whitening[1, 1]
    zero = like(centre, 0)
    for i in range(len(usable)):
        r, b = as32(red[i] - red0), as32(blue[i] - blue0)
        u = narrow(multiply_add(multiply_add(zero, ur, r), ub, b), rule)[0]
        v = narrow(multiply_add(multiply_add(zero, vr, r), vb, b), rule)[0]
        inside[i] = usable[i] & (multiply_add(multiply_add(zero, u, u), v, v) <= limit)
    members, count = inside.view(np.uint8), np.int32(0)  # as bytes, the sums vectorise
    red_sum = blue_sum = zero
    for i in range(len(members)):
        count = np.int32(count + members[i])
        red_sum = multiply_add(red_sum, members[i], red[i])
        blue_sum = multiply_add(blue_sum, members[i], blue[i])
    mean[0], mean[1] = over(as64(red_sum), max(count, 1) * one), over(as64(blue_sum), max(count, 1) * one)
    return int(count)
