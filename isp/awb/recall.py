"""The light that the colour words recall: each votes for the one that would give it its memory colour.

A small network decides how much each word's vote counts in this frame. Steps are in stops of R/G and B/G
from gray-world's light. All is in scalars (see `fixed.arithmetic`), unless a format is named.
"""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isp.awb.estimator import Estimator, daylight_white
from isp.awb.layers import layer, rectified_layer
from isp.awb.lights import LightFormat, copy_light, fade_light, light_format, moved_light, stops_between
from isp.awb.segment import why_unrefined
from isp.context import FULL_TRUST, FrameContext, Mode
from isp.errors import IspError
from isp.fixed.arithmetic import (
    Number,
    as32,
    as64,
    drop,
    exp2,
    like,
    multiply_add,
    narrow,
    over,
    quotient,
    root,
    times,
    unit,
)
from isp.fixed.arrays import (
    Int16_2D,
    Int32_2D,
    Int64_2D,
    Scalars,
    Scalars_2D,
)
from isp.fixed.formats import SCALAR, Format, Rule, Signal
from isp.fixed.kernels import IDLE, Call, entry, gated, kernel
from isp.frame import is_plain
from isp.model import OTHER_ESTIMATOR, step_key
from isp.result import CELLS, LIGHT, LOOKS, SURFACE, Recognition, WordLooks
from isp.stage import Phase, Setup, Stage, of_type
from isp.workspace import FrameState

DAYLIGHT_INPUTS = 3  # gray-world's stops from daylight, and whether daylight is known
BALLOTS = 2  # of the surfaces' colours, and of the edges'
LOUDEST = 8  # the network makes a vote up to so many stops louder or quieter
LEAST_POOLED = 1024  # one over this is added before a root, whose slope at 0 would make a lone cell loud
_FARTHEST = 3  # stops: of daylight from gray-world, and of a step
# A frame's variety is the RMS of its words' colours about grey, beyond noise and one over the first of these.
# A grey card and a black-and-white photograph have none. The words count in full from one over the second.
_PLAIN, _VARIED = 100, 32
_REACH = 4  # an estimator that reads colours may lie so many times the variety from gray-world


def looks_key(setup: Setup) -> tuple[float, ...]:
    """Return what two pipelines must have in common for one to read the other's looks."""
    return setup.precision.one("look"), zlib.crc32(setup.model.features[-1].words.astype("<f4").tobytes())


class Network(NamedTuple):
    """The words' memory colours, and the weights of the network. Its four layers have their biases last."""

    colours: Int16_2D
    weights: Int16_2D
    biases: Int16_2D
    to_context: Int16_2D
    to_queries: Int16_2D
    to_hidden: Int16_2D
    to_output: Int16_2D
    look_one: Number
    fraction: int  # of the weights
    unit_rule: Rule
    query_rule: Rule  # this and the next are meant to level off, so they saturate, also where `look` wraps
    power_rule: Rule


class Activations(NamedTuple):
    """The network's scratch."""

    units: Int16_2D
    loudness: Int64_2D
    queries: Scalars
    values: (
        Scalars  # each layer reads a run of: pooled units, daylight, the context, the ballots, hidden units
    )
    # The words' step, the initial light's, that held within reach of gray-world, and the move from the
    # initial.
    stops: Scalars_2D


class Heeding(NamedTuple):
    """How the words' light is used, for one sensor and one estimator."""

    daylight: Scalars
    share: Number
    reads_colours: bool
    formats: LightFormat


class Recall(Stage):
    """Moves the light from the initial estimate towards the words' own, by the share that suits it."""

    name, phase, output_form = "recall", Phase.WHITE_BALANCE, SCALAR
    signals = {
        "recall": Signal(
            True, 16, Format(16, 11), "a weight of the network that weighs the words", constant=True
        )
    }
    configured_by = ("sensor",)

    @classmethod
    def build(cls, setup: Setup, earlier: Sequence[Stage]) -> list[Stage]:
        return [cls(setup, of_type(Estimator, earlier)[-1].family)] if setup.model.word_memory else []

    def __init__(self, setup: Setup, family: str) -> None:
        """`family` is that of the initial estimator."""
        super().__init__(setup)
        precision, memory, self.family = self.precision, self.memory.within(self.name), family
        assert setup.model.word_memory
        self.trained = trained = setup.model.word_memory
        self.key, (units, words) = looks_key(setup), trained.biases.shape
        context, hidden = len(trained.context), len(trained.hidden)

        def table(name: str, values: np.ndarray, signal: str, meaning: str) -> np.ndarray:
            return memory.table(name, precision.quantise(values, signal, np.int16), signal, meaning)

        tables = (
            table("colours", trained.colours, "look", "each word's memory colour, and that of its edges"),
            table("looks", trained.looks, "recall", "from a word's looks to its units"),
            table("biases", trained.biases, "recall", "of the units, by word"),
            table("context", trained.context, "recall", "from pooled units and daylight; biases last"),
            table("queries", trained.queries, "recall", "what each ballot seeks in a word's units"),
            table("hidden", trained.hidden, "recall", "from daylight, the context and the ballots"),
            table("output", trained.output, "recall", "from those to the correction of the ballots' mean"),
        )
        rule = precision.product_rule("look", "look", "recall")
        sizes = [np.abs(codes, dtype=np.float64) for codes in tables[1:3]]
        reach = sizes[0].sum(axis=1).max() * -precision.lowest("look") + sizes[1].max() * precision.one(
            "look"
        )
        precision.require_fits(reach, "look", "recall", rule=rule)
        self.network = Network(
            *tables,
            precision.one("look"),
            precision.fraction("recall"),
            rule,
            precision.saturating_rule("look", precision.scalar_fraction),
            precision.saturating_rule("look", 2 * precision.fraction("look")),
        )
        self.scratch = Activations(
            memory.buffer("units", (units, words), np.int16, "look"),
            memory.buffer("loudness", (BALLOTS, words), np.int64, "exact sums"),
            memory.buffer("queries_now", BALLOTS * units, np.int64, SCALAR),
            memory.buffer(
                "values", units + DAYLIGHT_INPUTS + context + 2 * BALLOTS + hidden, np.int64, SCALAR
            ),
            memory.buffer("stops", (4, 2), np.int64, SCALAR),
        )
        self.seen = self.work.looks(words)
        self.output = self.light = self.memory.buffer(self.name, 3, np.int64, SCALAR)

    def configure(self, mode: Mode) -> list[Call]:
        shares, has_daylight = self.trained.shares, mode.sensor.d65_white is not None
        share = shares.get(
            step_key(self.family, has_daylight), shares[step_key(OTHER_ESTIMATOR, has_daylight)]
        )
        table = self.precision.scalars([share])
        self.memory.table("recall_share", table, SCALAR, "of the way from the estimate to the words' light")
        daylight, work = daylight_white(mode.sensor, self.memory), self.work
        self.heeding = Heeding(
            daylight, table[0], self.family != OTHER_ESTIMATOR, light_format(self.precision)
        )
        self.is_allowed, lights = (
            not why_unrefined(mode.sensor),
            (work.grey_light, work.initial_light, self.light),
        )
        recall = recall_light.on(*self.seen, self.network, self.heeding, self.scratch, self.state, *lights)
        return [
            begin_recall.on(self.is_allowed, self.state),
            *gated([recall, copy_light.on(self.light, work.light)], self.state, "is_recalled"),
        ]

    def take(self, view: FrameContext) -> None:
        recognition = view.recognition
        self.state.has_looks = bool(recognition and recognition.looks is not None)
        if (
            recognition
            and recognition.looks is not None
            and self.is_allowed
            and view.refines
            and view.grey.measurable
        ):
            if not self._can_read(recognition, view.mode):
                raise IspError(
                    "the recognition is of another model, precision or shape of frame. Recognise this view."
                )
            self.seen.looks[:], self.seen.amounts[:] = recognition.looks

    def report(self, view: FrameContext) -> None:
        view.light = self.work.light.copy()

    def _can_read(self, recognition: Recognition, mode: Mode) -> bool:
        seen, words = recognition.looks, self.trained.biases.shape[1]
        return (
            (recognition.looks_key, recognition.word_layout) == (self.key, (*mode.image_shape, words))
            and isinstance(seen, WordLooks)
            and is_plain(seen.looks, self.seen.looks.dtype)
            and is_plain(seen.amounts, self.seen.amounts.dtype)
            and (seen.looks.shape, seen.amounts.shape) == ((LOOKS, words), (3, words))
        )

    def pulls(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the last run's moves in stops: each word's, and that of an estimate out of reach."""
        precision, loudness = self.precision, self.scratch.loudness.astype(np.float64)
        seen, one = self.seen.looks[: 2 * BALLOTS].astype(np.float64), precision.scalar(1)
        votes = (seen - self.network.colours).reshape(BALLOTS, 2, -1) / precision.one("look")
        shares = loudness / loudness.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        (estimate, start), kept = self.scratch.stops[1:3] / one, self.state.trust / FULL_TRUST
        heeded = kept * self.heeding.share / one * self.state.colour_trust / FULL_TRUST
        by_word = (shares[:, None] * (votes - estimate[:, None])).mean(axis=0).T
        return heeded * by_word, (kept - heeded) * (start - estimate)


@entry
def begin_recall(is_allowed: bool, state: FrameState) -> int:
    """Decide whether the words vote."""
    has_votes = state.has_recognition and state.has_looks
    state.is_recalled = is_allowed and has_votes and state.refines and state.is_measurable
    return IDLE


@entry
def recall_light(
    looks: Int16_2D,
    amounts: Int32_2D,
    network: Network,
    heeding: Heeding,
    scratch: Activations,
    state: FrameState,
    grey: Scalars,
    initial: Scalars,
    light: Scalars,
) -> int:
    """Fill the normalised `light`, and set the trust that the variety allows; return the saturations."""
    (daylight, share, reads_colours, formats), stops = heeding, scratch.stops
    words_step, estimate, start, move, one = stops[0], stops[1], stops[2], stops[3], unit(share)
    inputs = scratch.values[len(scratch.units) :]
    inputs[0] = inputs[1] = inputs[2] = 0
    if len(daylight):
        stops_between(daylight, grey, inputs)
        inputs[0], inputs[1], inputs[2] = (
            _held(inputs[0], _FARTHEST * one),
            _held(inputs[1], _FARTHEST * one),
            one,
        )
    saturations = vote(looks, amounts, network, scratch, words_step)

    variety = colour_variety(looks, amounts, state.relative_noise, network.look_one)
    trust = min(_VARIED * variety, one)
    stops_between(grey, initial, estimate)
    for axis in range(2):
        start[axis] = _held(estimate[axis], _REACH * variety) if reads_colours else estimate[axis]
        way = _held(words_step[axis], _FARTHEST * one) - start[axis]
        move[axis] = start[axis] - estimate[axis] + times(times(share, trust), way)
    if move[0] == 0 and move[1] == 0:
        copy_light(initial, light)
    else:
        moved_light(initial, move, light)
        saturations += fade_light(light, initial, state.trust, formats)
    state.colour_trust = int(quotient(FULL_TRUST * trust, one))
    return saturations


@kernel
def _held(value: Number, limit: Number) -> Number:
    return min(max(value, -limit), limit)


@kernel
def colour_variety(looks: np.ndarray, amounts: np.ndarray, noise: Number, look_one: Number) -> Number:
    """How far the words' colours lie from grey, as the RMS over their light that noise does not explain.

    `noise` is a pixel's, relative to the mean; a cell's colour has half of its variance, in stops, where
    the mosaic is 640×480, and less where it is larger. The mean square is rounded down in units of `look`
    squared, and so is its root.
    """
    one = unit(noise)
    total = squares = like(noise, 0)
    for w in range(looks.shape[1]):
        red, blue = as64(looks[SURFACE, w]), as64(looks[SURFACE + 1, w])
        total += as64(amounts[LIGHT, w])
        squares += as64(amounts[LIGHT, w]) * quotient(red * red + blue * blue, 2)
    spread = over(root(quotient(squares, total)), look_one) if total > 0 else total
    unexplained = max(times(spread, spread) - quotient(times(noise, noise), 2), like(noise, 0))
    return max(root(unexplained * one) - quotient(one, _PLAIN), like(noise, 0))


@kernel
def vote(
    looks: np.ndarray, amounts: np.ndarray, network: Network, scratch: Activations, step: np.ndarray
) -> int:
    """Run the network: the step is the ballots' mean and a correction. Return the saturations.

    The daylight inputs must be in their place among the values of `scratch`.
    """
    (units, loudness, queries, values, _), look_one, fraction = scratch, network.look_one, network.fraction
    daylight = values[len(units) :]
    context = daylight[DAYLIGHT_INPUTS:]
    ballots = context[len(network.to_context) :]
    hidden = ballots[2 * BALLOTS :]

    saturations = word_units(looks, network.weights, network.biases, look_one, network.unit_rule, units)
    pool_units(units, amounts[CELLS], look_one, values)
    rectified_layer(network.to_context, values, fraction, context)
    layer(network.to_queries, context, fraction, queries)
    for k in range(BALLOTS):
        sought = queries[k * len(units) :]
        weigh_words(
            units, sought, amounts[LIGHT + k], look_one, (network.query_rule, network.power_rule), loudness[k]
        )
        for row in range(2 * k, 2 * k + 2):
            ballots[row] = count_ballot(looks[row], network.colours[row], loudness[k], look_one)
    rectified_layer(network.to_hidden, daylight, fraction, hidden)
    layer(network.to_output, hidden, fraction, step)
    for axis in range(2):
        step[axis] += quotient(ballots[axis] + ballots[2 + axis], BALLOTS)
    return saturations


@kernel
def word_units(
    looks: np.ndarray, weights: np.ndarray, biases: np.ndarray, look_one: Number, rule: Rule, out: np.ndarray
) -> int:
    """Each word's rectified units: `weights` × `looks` + its own biases in 32 bits, narrowed to `look`."""
    saturations, zero = np.int32(0), as32(like(looks, 0))
    for j in range(len(out)):
        own, row, units = weights[j], biases[j], out[j]
        for w in range(len(units)):
            total = multiply_add(zero, row[w], look_one)
            for i in range(LOOKS):
                total = multiply_add(total, own[i], looks[i, w])
            units[w], overflowed = narrow(max(total, zero), rule)
            saturations = np.int32(saturations + overflowed)
    return int(saturations)


@kernel
def pool_units(units: np.ndarray, cells: np.ndarray, look_one: Number, out: np.ndarray) -> None:
    """The root of each unit's mean over the cells. Sums are exact in 32 bits; roots are rounded down."""
    one, count = unit(out[0]), as32(like(cells, 0))
    for w in range(len(cells)):
        count = as32(count + cells[w])
    for j in range(len(units)):
        row, total = units[j], as32(like(cells, 0))
        for w in range(len(cells)):
            total = multiply_add(total, cells[w], row[w])
        mean = over(as64(max(total, like(total, 0))), max(count, 1) * look_one)  # below 0 only if looks wrap
        out[j] = root((mean + quotient(one, LEAST_POOLED)) * one)


@kernel
def weigh_words(
    units: np.ndarray,
    query: np.ndarray,
    amounts: np.ndarray,
    look_one: Number,
    rules: tuple[Rule, Rule],
    loudness: np.ndarray,
) -> None:
    """Each word's amount × 2 ** (`query` · its units), with 4 fraction bits, rounded down.

    `rules` narrow the query to `look`, and then its products, which are summed in 64 bits, uncounted.
    """
    one = unit(query[0])
    loudness[:] = 0
    for j in range(len(units)):
        row, factor = units[j], as32(narrow(query[j], rules[0])[0])
        for w in range(len(loudness)):
            loudness[w] += as64(factor) * as64(row[w])
    per_code = quotient(one, look_one)
    for w in range(len(loudness)):
        power = _held(narrow(loudness[w], rules[1])[0] * per_code, LOUDEST * one)
        loudness[w] = drop(as64(amounts[w]) * drop(exp2(power), 8), 12) if amounts[w] > 0 else like(one, 0)


@kernel
def count_ballot(seen: np.ndarray, remembered: np.ndarray, loudness: np.ndarray, look_one: Number) -> Number:
    """The mean of `seen` - `remembered` by loudness, summed in 64 bits, toward zero in `look`; 0 for none."""
    total = votes = like(loudness, 0)
    for w in range(len(loudness)):
        total += loudness[w]
        votes += loudness[w] * (as64(seen[w]) - as64(remembered[w]))
    return over(quotient(votes, total), look_one) if total > 0 else total
