"""Finding each detected category's pixels, by its wider ellipse in the chromaticity plane."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from isp.awb.estimator import drowned
from isp.context import FrameContext, Mode
from isp.errors import IspError
from isp.fixed.arithmetic import (
    Number,
    as32,
    as64,
    like,
    multiply_add,
    narrow,
    over,
    quotient,
)
from isp.fixed.arrays import (
    Bool_1D,
    Bool_2D,
    Int16_2D,
    Int32_1D,
    Int32_2D,
    Int32_3D,
    Int64_1D,
    Scalars_2D,
)
from isp.fixed.formats import INTEGER, SCALAR, Format, Rule, Signal
from isp.fixed.kernels import IDLE, Call, entry, gated, kernel
from isp.fixed.program import Program
from isp.model import MemoryColour
from isp.sensor.description import Sensor
from isp.stage import Phase, Setup, Stage, of_type
from isp.stages.balance import expose, exposing_for
from isp.stages.cells import cell_buffers, shrink
from isp.stages.matrix import apply_matrix, mixing_for
from isp.workspace import FrameState

DARK = 1 / 512  # of the normalised image, whose mean is 1/8: below it chromaticity is noise
_CIRCLE_FRACTION = 12
# An image has no colours when 3 in 5 of its pixels lie within 0.03 of grey. Real scenes reach 2 in 5.
_GREY, _GREY_FIFTHS = MemoryColour(np.ones(2), np.eye(2), np.full(2, 0.03), 1, 1, 0), 3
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
        self.names = [category.name for category in setup.model.categories]
        self.places = np.array([self.names.index(category.name) for category in self.categories], np.int32)
        self.wanted = self.memory.buffer("wanted", len(self.categories), np.bool_)
        self.exposing = exposing_for(self.memory.within(self.name))
        self.formats = (
            precision.constant(DARK, precision.fraction("linear")) or 1,
            precision.constant(1, precision.guard(15)),
            precision.rule("chromaticity", precision.guard(15)),
        )

    def configure(self, mode: Mode) -> list[Call]:
        work, self.refusal = self.work, why_unrefined(mode.sensor)
        calls = self.measure(mode, work.grey_light if self.on_cells else work.initial_light)
        begin = choose_categories.on(work.detected, self.places, not self.refusal, self.state, self.wanted)
        return [begin, *gated(calls, self.state, "is_segmented")]

    def measure(self, mode: Mode, light: np.ndarray) -> list[Call]:
        """Return the calls that fill `chroma` and `usable` under a normalised light."""
        (planes, valid, _), memory, calls = self.work.viewfinder(mode), self.memory.within(self.name), []
        planes = planes.reshape(3, -1)
        if self.on_cells:
            self.cells = cell_buffers(mode.image_shape, memory)
            calls.append(shrink.on(planes, valid, self.cells))
            planes, valid = self.cells[:2]
        image = (
            memory.buffer("linear", planes.shape, np.int16, "linear")
            if self.on_cells
            else self.work.balanced(mode)
        )
        self.output = self.chroma = self.memory.buffer(self.name, (2, valid.size), np.int16, "chromaticity")
        self.shape, self.usable = valid.shape, self.memory.buffer("usable", valid.size, np.bool_)
        return [
            *calls,
            expose.on(planes, valid.ravel(), light, self.work.means, self.exposing, image),
            apply_matrix.on(image, mixing_for(mode.sensor.ccm, self.memory)),
            chromaticities.on(image, valid.ravel(), *self.formats, self.chroma, self.usable),
        ]

    def measure_now(self, view: FrameContext, light: np.ndarray) -> None:
        """Fill `chroma` and `usable` for a view, whatever was detected."""
        self.work.load(view)
        Program([self.measure(view.mode, light)], self.backend).run()

    def take(self, view: FrameContext) -> None:
        if recognition := view.recognition:
            self.work.detected[:] = [name in recognition.detected for name in self.names]
            self.work.scores[:] = [
                self.precision.scalar(recognition.scores.get(name, 0)) for name in self.names
            ]

    def review(self) -> Iterable[str]:
        return (self.refusal,) if self.refusal else drowned(self.state) if self.state.refines else ()


class Ellipses(NamedTuple):
    """The categories' segment ellipses, and last that of grey."""

    centres: Int32_2D
    whitening: Int32_3D
    votes: Bool_2D  # by category: whether a colour word's cells may join its segment
    rule: Rule
    radius: Number
    one: Number  # of `chromaticity`
    grey_fifths: int  # an image with more fifths than so many in the last ellipse has no colours


class Segments(NamedTuple):
    """For each wanted category: its pixels, and their mean (R/G, B/G) as scalars."""

    wanted: Bool_1D
    masks: Bool_2D  # of the wanted ones alone, in their order
    counts: Int64_1D
    means: Scalars_2D


class Segment(Stage):
    """Gives each detected category's mask: the pixels inside its ellipse whose colour word votes for it."""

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

    def configure(self, mode: Mode) -> list[Call]:
        source, pixels = self.source, math.prod(self.source.shape)
        self.output = self.memory.buffer(self.name, (len(source.categories), pixels), np.bool_)
        self.found = Segments(source.wanted, self.output, self.counts, self.means)
        self.words, self.word_layout = (
            self.work.words(pixels * bool(self.word_count)),
            (*mode.image_shape, self.word_count),
        )
        ellipses = Ellipses(*self.tables, *self.formats, self.grey_fifths)
        scratch = self.memory.buffer("segment_scratch", pixels, np.bool_)
        find = find_segments.on(
            source.chroma, source.usable, self.words, ellipses, scratch, self.state, self.found
        )
        return gated([find], self.state, "is_segmented")

    def take(self, view: FrameContext) -> None:
        recognition, source = view.recognition, self.source
        words = recognition.words if recognition and self.word_count else None
        self.state.has_words = words is not None and len(words) > 0
        if not (recognition and words is not None and len(words)):
            return
        if (recognition.word_layout, np.shape(words)) == (self.word_layout, self.words.shape):
            self.words[:] = words
        elif (
            view.refines
            and view.grey.measurable
            and not source.refusal
            and self.work.detected[source.places].any()
        ):
            raise IspError("the recognition is of another model or shape of frame. Recognise this view.")

    def tap(self) -> np.ndarray:
        return self.found.masks[: np.count_nonzero(self.found.wanted)].reshape(-1, *self.source.shape)


@entry
def choose_categories(
    detected: Bool_1D, places: Int32_1D, is_allowed: bool, state: FrameState, wanted: Bool_1D
) -> int:
    """Mark the categories with a memory colour that are to be segmented, and note whether there are any."""
    may_refine = is_allowed and state.refines and state.has_recognition and state.is_measurable
    state.is_segmented = False
    for i in range(len(places)):
        wanted[i] = may_refine and detected[places[i]]
        state.is_segmented |= wanted[i]
    return IDLE


@entry
def find_segments(
    chroma: Int16_2D,
    usable: Bool_1D,
    words: Int32_1D,
    ellipses: Ellipses,
    scratch: Bool_1D,
    state: FrameState,
    found: Segments,
) -> None:
    """Segment the wanted categories. Without words, every pixel may join a segment.

    It also notes whether the image is colourless, as a black-and-white photograph is, whose trees are known
    by their texture and are still grey.
    """
    (centres, whitening, votes, rule, radius, one, grey_fifths), (wanted, masks, counts, means) = (
        ellipses,
        found,
    )
    words, done = words[: len(words) * state.has_words], 0
    for i in range(len(wanted)):
        if wanted[i]:
            allowed, voting = scratch if len(words) else usable, votes[i]
            for pixel in range(len(words)):
                allowed[pixel] = (
                    usable[pixel] & voting[min(np.uint32(words[pixel]), np.uint32(len(voting) - 1))]
                )
            counts[i] = segment(
                chroma, allowed, centres[i], whitening[i], rule, radius, one, masks[done], means[i]
            )
            done += 1
    state.is_colourless = False
    if grey_fifths < 5:
        total, flags = np.int32(0), usable.view(np.uint8)
        for pixel in range(len(flags)):
            total = np.int32(total + flags[pixel])
        greys = segment(chroma, usable, centres[-1], whitening[-1], rule, radius, one, scratch, means[-1])
        state.is_colourless = 5 * greys > grey_fifths * int(total)


@entry
def chromaticities(
    linear: Int16_2D, valid: Bool_1D, dark: Number, scale: Number, rule: Rule, out: Int16_2D, usable: Bool_1D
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
