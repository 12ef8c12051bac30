"""Refining a light by the memory colours of the segments: as published, or by a learned step.

All is in scalars (see `fixed.arithmetic`).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isp.awb.estimator import Estimator, daylight_white
from isp.awb.layers import layer, rectified_layer
from isp.awb.lights import LightFormat, copy_light, fade_light, light_format, moved_light
from isp.awb.segment import Segment, Segments
from isp.context import FULL_TRUST, FrameContext, Mode
from isp.errors import IspError
from isp.fixed.arithmetic import (
    Number,
    as32,
    as64,
    like,
    log2,
    multiply_add,
    over,
    quotient,
    times,
    unit,
)
from isp.fixed.arrays import (
    Bool_1D,
    Int16_2D,
    Int32_1D,
    Int64_1D,
    Int64_3D,
    Scalars,
    Scalars_2D,
    Scalars_3D,
)
from isp.fixed.curves import invert
from isp.fixed.formats import SCALAR, Format, Signal
from isp.fixed.kernels import Call, entry, gated, kernel
from isp.model import OTHER_ESTIMATOR, step_key
from isp.result import CategoryResult
from isp.stage import Phase, Setup, Stage, of_type
from isp.workspace import FrameState

STEP_LIGHTS = 5
STEP_INPUTS, STEP_OUTPUTS = 2 * STEP_LIGHTS + 2, 3
# These know the colours of sky and foliage already: a step that was not learned for them would add noise.
_OWN_STEP_ONLY = ("learned",)
# A gradual step grows from nothing at a category's two thresholds. It is whole from a score of 1,
# the SVM's margin, and from so many times the coverage limit.
_WHOLE_COVERAGE = 4


class Steps(NamedTuple):
    """By category with a memory colour: what turns its segment into a light."""

    places: Int32_1D  # among the model's categories
    ellipses: Scalars_3D
    fewest: Int32_1D  # pixels
    has_step: Bool_1D
    hidden: Int64_3D
    output: Int64_3D
    fraction: int  # of those weights
    grows: bool  # the step is gradual
    formats: LightFormat


class Scene(NamedTuple):
    """What a step reads beside its segment."""

    grey_light: Scalars
    means: Scalars
    cells: Int16_2D  # none for the published step
    valid: Bool_1D
    one: Number  # of `viewfinder`
    inverse: Scalars_2D  # of the sensor's matrix
    daylight: Scalars


class Proposals(NamedTuple):
    """By category: its light, the weight of that in the mean, and whether it moved the light.

    Then scratch.
    """

    proposed: Scalars_2D
    weights: Int64_1D
    refined: Bool_1D
    lights: Scalars_2D
    values: Scalars


class Refine(Stage):
    """Each segment that is large enough proposes a light, and the result is their mean, weighted by coverage.

    It starts from the light that the words recalled, or else the initial one, and fades to that as noise
    drowns the frame.
    """

    name, phase, output_form = "refine", Phase.WHITE_BALANCE, SCALAR
    signals = {"step": Signal(True, 24, Format(16, 12), "a weight of the learned step", constant=True)}
    configured_by = ("sensor", "image_size")

    @classmethod
    def build(cls, setup: Setup, earlier: Sequence[Stage]) -> list[Stage]:
        return [cls(setup, of_type(Segment, earlier)[-1], of_type(Estimator, earlier)[-1].family)]

    def __init__(self, setup: Setup, segments: Segment, family: str) -> None:
        """`family` is that of the initial estimator, which a learned step must suit."""
        super().__init__(setup)
        self.segments, self.source, self.categories = segments, segments.source, segments.source.categories
        precision, memory, count = self.precision, self.memory, len(self.categories)
        self.ellipses, self.limits = precision.scalars(np.zeros((count, 4, 2))), []
        for ellipse, category in zip(self.ellipses, self.categories, strict=True):
            colour = category.colour
            assert colour
            half_lengths = np.maximum(colour.deviations.astype(np.float64) * colour.memory_radius, 2**-10)
            ellipse[:] = precision.scalars(np.vstack([colour.centre, colour.axes, half_lengths]))
            self.limits.append(colour.min_coverage)
            memory.table(
                f"{category.name}_min_coverage",
                precision.scalars([colour.min_coverage]),
                SCALAR,
                "the coverage limit",
            )
            memory.table(
                f"{category.name}_memory_ellipse",
                ellipse,
                SCALAR,
                "centre, two unit axes, their half lengths",
            )
        self.networks = {daylight: self._networks(family, daylight) for daylight in (False, True)}
        units = max(hidden.shape[1] for _, hidden, _ in self.networks.values())
        self.proposals = Proposals(
            memory.buffer("step_proposals", (count, 3), np.int64, SCALAR),
            memory.buffer("step_weights", count, np.int64),
            memory.buffer("step_refined", count, np.bool_),
            memory.buffer("step_lights", (STEP_LIGHTS + 1, 3), np.int64, SCALAR),
            memory.buffer("step_values", STEP_INPUTS + units + STEP_OUTPUTS, np.int64, SCALAR),
        )
        self.output, self.formats = (
            self.work.light,
            (precision.fraction("step"), setup.model.gradual_step, light_format(precision)),
        )

    def configure(self, mode: Mode) -> list[Call]:
        sensor, source, work, pixels = mode.sensor, self.source, self.work, math.prod(self.source.shape)
        inverse = self.precision.scalars(invert(sensor.ccm) if sensor.ccm else np.empty((0, 3)))
        self.memory.table("inverse_matrix", inverse, SCALAR, "linear sRGB to balanced sensor RGB")
        fewest = np.searchsorted(np.arange(pixels + 1) / pixels, self.limits, "right").astype(np.int32)
        steps = Steps(
            source.places, self.ellipses, fewest, *self.networks[sensor.d65_white is not None], *self.formats
        )
        planes, valid = (
            source.cells[:2]
            if source.on_cells
            else (np.empty((3, 0), source.chroma.dtype), np.empty(0, np.bool_))
        )
        cells = planes, valid.ravel(), self.precision.one("viewfinder")
        self.scene = Scene(work.grey_light, work.means, *cells, inverse, daylight_white(sensor, self.memory))
        found = self.segments.found, work.scores
        return gated(
            [refine_light.on(work.light, *found, steps, self.scene, self.state, self.proposals)],
            self.state,
            "is_segmented",
        )

    def report(self, view: FrameContext) -> None:
        view.light = self.work.light.copy()

    def add_segments(self, outcomes: dict[str, CategoryResult]) -> None:
        """Give each category that was just segmented its mask, its coverage, and whether it counted."""
        if not self.state.is_segmented:
            return
        wanted, masks, counts, _ = self.segments.found
        each = zip(
            self.categories, wanted.tolist(), counts.tolist(), self.proposals.refined.tolist(), strict=False
        )
        for place, (category, _, count, refined) in enumerate(row for row in each if row[1]):
            outcome = outcomes[category.name]
            outcome.segment = masks[place].reshape(self.source.shape).copy()
            outcome.coverage, outcome.refined = count / masks.shape[1], refined

    def network_inputs(self, index: int, initial: np.ndarray) -> np.ndarray:
        """Return the learned step's inputs for a category of the last run, from another initial light."""
        found, score = self.segments.found, self.work.scores[self.source.places[index]]
        place = int(np.count_nonzero(found.wanted[:index]))
        fill_inputs(initial, found, index, place, score, self.scene, self.ellipses[index], self.proposals)
        return self.proposals.values[:STEP_INPUTS].copy()

    def _networks(self, family: str, daylight: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return which categories have a step, and its two layers. Idle units bring all to one size."""
        fallback = family if family in _OWN_STEP_ONLY else OTHER_ESTIMATOR
        keys, is_stepped = (step_key(family, daylight), step_key(fallback, daylight)), self.source.on_cells
        steps = [
            (c.steps.get(keys[0]) or c.steps.get(keys[1])) if is_stepped else None for c in self.categories
        ]
        units = max((len(step.hidden) for step in steps if step), default=0)
        dtype = self.precision.dtype(np.int64)
        hidden = np.zeros((len(steps), units, STEP_INPUTS + 1), dtype)
        output = np.zeros((len(steps), STEP_OUTPUTS, STEP_INPUTS + units + 1), dtype)
        for i, (category, step) in enumerate(zip(self.categories, steps, strict=True)):
            if not step:
                continue
            if (step.hidden.shape[1], len(step.output)) != (STEP_INPUTS + 1, STEP_OUTPUTS):
                raise IspError(f"the model's step for {category.name} is damaged. Train the model again.")
            first, second = (
                self.precision.quantise(each, "step", np.int64) for each in (step.hidden, step.output)
            )
            hidden[i, : len(first)], output[i, :, : second.shape[1] - 1], output[i, :, -1] = (
                first,
                second[:, :-1],
                second[:, -1],
            )
            prefix = f"{category.name}_{'daylight_step' if daylight else 'step'}"
            self.memory.table(
                f"{prefix}_hidden", hidden[i], "step", "the learned step's first layer, biases last"
            )
            self.memory.table(
                f"{prefix}_output", output[i], "step", "the learned step's second layer, biases last"
            )
        return np.array([bool(step) for step in steps], np.bool_), hidden, output


@entry
def refine_light(
    light: Scalars,
    found: Segments,
    scores: Scalars,
    steps: Steps,
    scene: Scene,
    state: FrameState,
    out: Proposals,
) -> int:
    """Move `light` in place, and mark the categories that moved it; return the saturations.

    The step is learned where the scene has cells. The mean of the proposals is rounded down. Where the step
    `grows`, a proposal's strength in 256ths scales its weight, and the greatest scales the whole step.
    """
    (wanted, _, counts, means), (proposals, weights, refined, lights, values) = found, out
    places, ellipses, fewest, has_step, hidden, output, fraction, grows, formats = steps
    trust = (
        0
        if state.is_colourless
        else min(state.trust, state.colour_trust if state.is_recalled else FULL_TRUST)
    )
    done = weight = strongest = 0
    r = g = b = like(light, 0)
    for i in range(len(wanted)):
        proposal, refined[i], weights[i] = proposals[i], False, 0
        if wanted[i] and trust > 0 and counts[i] >= fewest[i]:
            if not len(scene.valid):
                refined[i] = closest_point(means[i], ellipses[i], values)
                move_light(light, means[i], values, scene.inverse, proposal)
            elif has_step[i]:
                fill_inputs(light, found, i, done, scores[places[i]], scene, ellipses[i], out)
                refined[i] = learned_step(light, values, hidden[i], output[i], fraction, proposal)
            strength = int(refined[i])
            if grows and has_step[i]:
                strength = step_strength(scores[places[i]], counts[i], fewest[i])
                refined[i] &= strength > 0
            weights[i], strongest = counts[i] * strength, max(strongest, strength)
        if weights[i]:
            weight += weights[i]
            r, g, b = r + weights[i] * proposal[0], g + weights[i] * proposal[1], b + weights[i] * proposal[2]
        done += wanted[i]
    if not weight:
        return 0
    mean = lights[STEP_LIGHTS]
    mean[0], mean[1], mean[2] = quotient(r, weight), quotient(g, weight), quotient(b, weight)
    saturations = fade_light(mean, light, trust * strongest // FULL_TRUST if grows else trust, formats)
    copy_light(mean, light)
    return saturations


@kernel
def step_strength(score: Number, count: int, fewest: int) -> int:
    """How much of a category's step is taken, in 256ths, rounded down. `count` is at least `fewest`."""
    one, span = unit(score), (_WHOLE_COVERAGE - 1) * fewest
    certainty = int(quotient(FULL_TRUST * min(max(score, like(score, 0)), one), one))
    return certainty * min(count - fewest, span) // max(span, 1)


@entry
def fill_inputs(
    initial: Scalars,
    found: Segments,
    category: int,
    place: int,
    score: Number,
    scene: Scene,
    ellipse: Scalars_2D,
    out: Proposals,
) -> None:
    """Put the network's inputs at the start of the values. The mask at `place` was taken under gray-world.

    The lights are: the one that takes the segment's mean to the ellipse's centre; daylight; gray-world; and
    the mean colours inside and outside the segment.
    """
    (grey_light, means, cells, valid, one, inverse, daylight), lights, values = scene, out.lights, out.values
    mask, count, mean = found.masks[place], found.counts[category], found.means[category]
    move_light(grey_light, mean, ellipse[0], inverse, lights[0])
    for c in range(3):
        lights[1, c], lights[2, c] = daylight[c] if len(daylight) else initial[c], grey_light[c]
    side_colours(cells, mask, valid, means, one, lights[3], lights[4])
    coverage = over(like(initial, count), like(initial, len(mask)))
    step_inputs(initial, lights[:STEP_LIGHTS], coverage, score, values)


@kernel
def closest_point(point: np.ndarray, ellipse: np.ndarray, out: np.ndarray) -> bool:
    """The point of an ellipse closest to `point`; False, and `point` itself, when that lies inside.

    The rows of `ellipse` are its centre, its two unit axes and their half lengths. Along the axes the
    answer is a²y / (t + a²) for the t that puts it on the ellipse, which bisection finds.
    """
    dx, dy = point[0] - ellipse[0, 0], point[1] - ellipse[0, 1]
    y0 = times(dx, ellipse[1, 0]) + times(dy, ellipse[1, 1])
    y1 = times(dx, ellipse[2, 0]) + times(dy, ellipse[2, 1])
    a0, a1, one = ellipse[3, 0], ellipse[3, 1], unit(dx)
    low, high = like(dx, 0), times(max(a0, a1), abs(y0) + abs(y1))
    out[0], out[1] = point[0], point[1]
    if _within_circle(over(y0, a0), over(y1, a1), one):
        return False
    u = v = like(dx, 0)
    for _ in range(32):
        middle = quotient(low + high, 2)
        u, v = over(y0, a0 + over(middle, a0)), over(y1, a1 + over(middle, a1))
        low, high = (low, middle) if _within_circle(u, v, one) else (middle, high)
    for c in range(2):
        out[c] = ellipse[0, c] + times(times(u, a0), ellipse[1, c]) + times(times(v, a1), ellipse[2, c])
    return True


@kernel
def _within_circle(u: Number, v: Number, one: Number) -> bool:
    return max(abs(u), abs(v)) <= one and times(u, u) + times(v, v) <= one


@kernel
def _sensor_response(inverse: np.ndarray, c: int, chromaticity: np.ndarray) -> Number:
    """Equation 2: channel c of C⁻¹ [r 1 b], at least 1/64 so that it can divide."""
    response = times(inverse[c, 0], chromaticity[0]) + inverse[c, 1] + times(inverse[c, 2], chromaticity[1])
    return max(response, quotient(unit(response), 64))


@kernel
def move_light(
    light: np.ndarray, seen: np.ndarray, wanted: np.ndarray, inverse: np.ndarray, out: np.ndarray
) -> None:
    """Equation 3: the light under which a colour `seen` under `light` becomes `wanted`; its green is 1."""
    for c in range(3):
        out[c] = times(
            light[c], over(_sensor_response(inverse, c, seen), _sensor_response(inverse, c, wanted))
        )
    green = max(out[1], quotient(unit(out[1]), 4096))
    for c in range(3):
        out[c] = over(out[c], green)


@kernel
def side_colours(
    cells: np.ndarray,
    member: np.ndarray,
    valid: np.ndarray,
    means: np.ndarray,
    one: Number,
    inside: np.ndarray,
    outside: np.ndarray,
) -> None:
    """Sums of the valid cells inside and outside a segment, as scalars.

    Each also gets 16 cells of the frame's mean colour, so that an empty side is grey and not noise.
    """
    members, valids = member.view(np.uint8), valid.view(np.uint8)
    for c in range(3):
        plane = cells[c]
        within = everywhere = as32(like(cells, 0))
        for i in range(len(valid)):
            within = multiply_add(within, members[i], plane[i])
            everywhere = multiply_add(everywhere, valids[i], plane[i])
        inside[c] = over(as64(within), one) + 16 * means[c]
        outside[c] = over(as64(everywhere - within), one) + 16 * means[c]


@kernel
def step_inputs(
    initial: np.ndarray, lights: np.ndarray, coverage: Number, score: Number, out: np.ndarray
) -> None:
    """Where other lights lie from the initial one, in log2 of R/G and B/G; then the evidence.

    All are held within ±4. Only ratios of lights enter, so nothing depends on the sensor's own balance.
    """
    one = unit(coverage)
    for i in range(2 * len(lights)):  # a fixed count would be unrolled, which takes seconds to compile
        light, c = lights[i // 2], 2 * (i % 2)
        out[i] = log2(light[c]) - log2(light[1]) - (log2(initial[c]) - log2(initial[1]))
    out[STEP_INPUTS - 2], out[STEP_INPUTS - 1] = coverage, score
    for i in range(STEP_INPUTS):
        out[i] = min(max(out[i], -4 * one), 4 * one)


@kernel
def learned_step(
    initial: np.ndarray,
    values: np.ndarray,
    hidden: np.ndarray,
    output: np.ndarray,
    fraction: int,
    out: np.ndarray,
) -> bool:
    """The refined light, with a green of 1; False when the network has no trust in a step.

    `values` starts with the inputs and has room for the rest. A rectified layer reads the inputs; the
    output layer reads both, and gives a trust, held in 0 to 1, and a way in log chromaticity. The
    step is their product, held within one stop.
    """
    one, zero = unit(values[0]), like(values, 0)
    units, outputs = values[STEP_INPUTS:], values[STEP_INPUTS + len(hidden) :]
    rectified_layer(hidden, values, fraction, units)
    layer(output, values, fraction, outputs)
    trust = min(max(outputs[0], zero), one)
    stops = outputs[1:]
    for axis in range(2):
        stops[axis] = min(max(times(trust, stops[axis]), -one), one)
    moved_light(initial, stops, out)
    return trust > 0
