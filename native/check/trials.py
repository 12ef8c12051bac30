"""The trials: calls as the stages' own set-up code makes them, on seeded inputs."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from inputs import ANY_MODE, Inputs

from isp import IspError, Sensor
from isp.awb.gray_world import GrayWorld, sum_channels
from isp.context import BORDER, Mode
from isp.fixed.formats import Rule
from isp.fixed.kernels import Call
from isp.layout import GROUPS, ORDERS, Layout
from isp.model import Feature
from isp.recognition.chi2 import ChiSquared
from isp.recognition.normalise import Normalise
from isp.recognition.patches import PatchGrid, tone_call
from isp.recognition.sift import LENGTH, LUMA, SiftBlock
from isp.recognition.words import CountWords, Project, bin_values
from isp.sensor.defects import DefectList
from isp.stage import Setup
from isp.stages.balance import Balance
from isp.stages.cells import CELL, cell_buffers, cell_means
from isp.stages.demosaic import METHODS, Demosaicing, demosaic_image
from isp.stages.exposure import Exposure
from isp.stages.fused import FusedFrontEnd
from isp.stages.gamma import Gamma
from isp.stages.levels import DeriveLevels
from isp.stages.matrix import apply_matrix, mixing_for
from isp.stages.unpack import unpack_row

Made = tuple[Call, tuple[np.ndarray, ...]]  # a call, and its scratch
_MAKERS: list[tuple[Callable[[Inputs], Made], str, int]] = []
_PACKINGS = {"u8": [8], "u16": [10, 12, 14, 16], "csi2p10": [10], "csi2p12": [12], "csi2p14": [14]}
_FOLDED = "unpack_row offset_row find_stuck sum_rows sum_columns find_unmarked"


class Trial(NamedTuple):
    call: Call
    scratch: tuple[np.ndarray, ...]  # the arguments that a twin may leave otherwise
    kernels: str  # the twinned ones that it is for
    about: str


def trials_of(kernels: str, count: int) -> Callable[[Callable[[Inputs], Made]], None]:
    return lambda make: _MAKERS.append((make, kernels, count))


def all_trials() -> Iterator[Trial]:
    for make, kernels, count in _MAKERS:
        for seed in range(count):
            inputs = Inputs(zlib.crc32(make.__name__.encode()), seed)
            try:
                yield Trial(*make(inputs), kernels, "; ".join(inputs.notes))
            except IspError as refusal:
                if "could overflow" not in str(refusal):  # such a table with such a model
                    raise


def _packed(samples: np.ndarray, layout: Layout) -> np.ndarray:
    """Return rows of bytes with no padding."""
    if layout.packing in ("u8", "u16"):
        return samples.astype(f"<u{GROUPS[layout.packing][1]}").view(np.uint8)
    (count, size), spare = GROUPS[layout.packing], layout.bits - 8
    groups = np.pad(samples, ((0, 0), (0, -samples.shape[1] % count))).reshape(len(samples), -1, count)
    low = (groups % (1 << spare) << spare * np.arange(count)).sum(axis=2, keepdims=True)
    return (
        np.dstack([groups >> spare, low >> 8 * np.arange(size - count)])
        .astype(np.uint8)
        .reshape(len(low), -1)
    )


def _fold(inputs: Inputs, size: tuple[int, int], image_size: tuple[int, int], packing: str) -> Made:
    setup, (width, height), bits = inputs.setup("viewfinder"), size, inputs.pick(*_PACKINGS[packing])
    layout, top = Layout(inputs.pick(*ORDERS), bits, packing), (1 << bits) - 1
    uneven = inputs.pick(0, 1) * inputs.random.integers(0, 4, (2, 4))
    black = inputs.pick(0, top // 16, top // 16 + 0.3, inputs.between(0, top // 2)) + uneven[0]
    white = inputs.pick(top, top, inputs.between(int(black.max()) + 5, top)) - uneven[1]
    places = inputs.random.integers(0, size, (20, 2))
    defects = inputs.pick(None, None, DefectList.of(size, places, places[:2, 0]))
    levels = tuple(black.tolist()), tuple(white.tolist())
    mode = Mode(size, layout, *levels, Sensor(defects=defects), ANY_MODE.window, image_size)
    inputs.notes.append(f"{width}x{height} {layout.name} to {image_size[0]}x{image_size[1]}")

    state, least = setup.work.state, int(black.max()) + 2
    state.clip_level = inputs.pick(top, inputs.between(least, top))
    state.raw_noise, state.brightest = inputs.of_any_size(4 * top), least + inputs.of_any_size(top - least)
    setup.backend.run(*DeriveLevels(setup).calls_for(mode))
    (call,) = FusedFrontEnd(setup, inputs.pick(True, True, True, False)).calls_for(mode)
    most = 65535 if packing == "u16" else top
    samples = inputs.values((height, width), *inputs.pick((0, most), (0, top), (least, int(white.min()) - 1)))
    derived, (x, y) = setup.work.levels, inputs.random.integers(0, size, (40, 2)).T
    limit = derived.limits[inputs.random.integers(2, 4, len(x))]  # strays at those of dead and high samples
    at_limit = (limit + derived.black[2 * (y % 2) + x % 2]) >> derived.scaling.justify
    samples[y, x] = (at_limit + inputs.random.integers(-1, 2, len(x))).clip(0, top)
    *_, mending, folding, view, _ = call.arguments
    inputs.scramble(view)
    scratch = *folding[folding._fields.index("samples") :], mending.marks, mending.suspects
    return replace(call, arguments=(_packed(samples, layout), *call.arguments[1:])), inputs.scramble(*scratch)


@trials_of(_FOLDED, 250)
def small_frame(inputs: Inputs) -> Made:
    image_size = inputs.pick(8, 24, 64, 240, 320), inputs.between(1, 7)
    ratios = inputs.pick(0.1, 1, 2, 4.8, 5.125, 12.675), inputs.pick(0.5, 1, 2, 3.6, 5.2, 13, 30)
    width, height = (
        max(int(a * b) + inputs.pick(0, 0, 1, 6), 2) for a, b in zip(image_size, ratios, strict=True)
    )
    return _fold(inputs, (width, height), image_size, inputs.pick("u16", *_PACKINGS))


@trials_of(_FOLDED, 6)
def large_frame(inputs: Inputs) -> Made:
    """Sides that share no factor with the viewfinder's give the widest totals."""
    size = inputs.pick((1640, 1232), (1333, 701), (2027, 1519), (331, 16381), (20011, 421))
    return _fold(inputs, size, (320, 240), "u8")


@trials_of("unpack_row", 150)
def row(inputs: Inputs) -> Made:
    packing = inputs.pick("csi2p10", "csi2p12", *_PACKINGS)
    (count, size), groups = GROUPS[packing], inputs.between(1, 50)
    packed, out = inputs.scramble(np.empty(size * groups, np.uint8), np.empty(count * groups, np.uint16))
    return unpack_row.on(packed, 0 if packing == "u16" else _PACKINGS[packing][0], out), ()


@trials_of("demosaic_image", 150)
def mosaic(inputs: Inputs) -> Made:
    height, width = inputs.between(2, 6), inputs.between(2, 70)
    reach, bits = METHODS[inputs.pick("bilinear", "bilinear", *METHODS)]
    rings = np.empty((2 * reach + 1, width + 2 * BORDER), np.int32), np.empty((1, 3, width), np.int32)
    how = Demosaicing(height, reach, inputs.between(0, 3), Rule(0, 1 << bits - 1, bits, 0, 65535, -1))
    samples = inputs.values((height, width), 0, 65535).astype(np.uint16)
    return demosaic_image.on(samples, how, *rings, np.zeros((height, 3 * width), np.uint16)), inputs.scramble(
        *rings
    )


def _viewed(inputs: Inputs, *signals: str) -> tuple[Setup, Mode]:
    """Return a set-up whose workspace has a viewfinder and a balanced image."""
    setup, mode = inputs.setup(*signals), inputs.mode()
    planes, valid, _ = setup.work.viewfinder(mode)
    inputs.fill(planes, "viewfinder", setup.precision)
    inputs.flags(valid)
    inputs.fill(setup.work.balanced(mode), "balanced", setup.precision)
    return setup, mode


@trials_of("sum_channels", 60)
def channels(inputs: Inputs) -> Made:
    setup, mode = (
        inputs.setup("viewfinder"),
        inputs.mode(((320, 240), (512, 500), *[(64, 48), (45, 7), (16, 1)] * 4)),
    )
    planes, valid, dark = GrayWorld(setup).calls_for(mode)[0].arguments[:3]
    inputs.fill(planes, "viewfinder", setup.precision)
    inputs.flags(valid)
    return sum_channels.on(planes, valid, dark, setup.work.means), ()


@trials_of("balance", 400)
def gains(inputs: Inputs) -> Made:
    setup, mode = _viewed(inputs, "viewfinder", "gain", "balanced")
    usual = (setup.precision.one("gain") * inputs.random.uniform(1, 4, 3)).clip(
        0, setup.precision.highest("gain")
    )
    setup.work.gains[:] = inputs.pick(
        usual, [inputs.of_any_size(int(setup.precision.highest("gain"))) for _ in "rgb"]
    )
    return Balance(setup).calls_for(mode)[0], ()


@trials_of("balance", 300)
def normalised(inputs: Inputs) -> Made:
    setup, mode = _viewed(inputs, "viewfinder", "balanced")
    setup.work.means[:] = inputs.of_any_size(int(setup.precision.scalar(1)))
    setup.work.grey_light[:] = setup.precision.scalars(inputs.random.uniform(inputs.pick(0.01, 0.4), 1, 3))
    return Normalise(setup).calls_for(mode)[0], ()


@trials_of("amplify", 300)
def digital_gain(inputs: Inputs) -> Made:
    setup, mode = _viewed(inputs, "balanced", "exposure")
    one, highest = int(setup.precision.one("exposure")), int(setup.precision.highest("exposure"))
    gain = inputs.pick(one, inputs.between(one, 8 * one), inputs.of_any_size(highest))
    setup.work.state.exposure_gain = min(gain, highest)
    return Exposure(setup).calls_for(mode)[0], ()


@trials_of("apply_matrix", 300)
def matrix(inputs: Inputs) -> Made:
    setup, mode = _viewed(inputs, "balanced", "matrix", "linear")
    ccm = np.eye(3) + inputs.random.uniform(-1, 1, (3, 3)) * inputs.pick(0, 0.5, 2, 100)
    return apply_matrix.on(setup.work.balanced(mode), mixing_for(ccm.tolist(), setup.memory)), ()


@trials_of("apply_curve", 20)
def picture(inputs: Inputs) -> Made:
    setup, mode = inputs.setup("linear"), inputs.mode()
    inputs.fill(setup.work.balanced(mode), "linear", setup.precision)
    return Gamma(setup).calls_for(mode)[0], ()


@trials_of("tone_plane", 300)
def tones(inputs: Inputs) -> Made:
    setup, mode = _viewed(inputs, "balanced", "tone")
    quarters, out = inputs.pick(LUMA, (4, 0, 0), (0, 0, 4)), np.zeros(mode.image_shape, np.int16)
    return tone_call(setup.work.balanced(mode), quarters, out, setup.precision), ()


@trials_of("cell_means", 60)
def cells(inputs: Inputs) -> Made:
    setup, shape = (
        inputs.setup("viewfinder"),
        (CELL * inputs.between(1, 3), inputs.pick(240, 320, 80, 40, 15)),
    )
    planes, out = np.empty((3, shape[0] * shape[1]), np.int16), cell_buffers(shape, setup.memory)
    inputs.fill(planes, "viewfinder", setup.precision)
    return cell_means.on(planes, shape[1], out.sums, out.planes), inputs.scramble(out.sums)


@trials_of("deal_row sum_orientations pool_cells", 150)
def patches(inputs: Inputs) -> Made:
    setup, step = inputs.setup("tone", "cell"), inputs.pick(8, 10, 10, 12, inputs.between(8, 40))
    shape = 30 + inputs.between(0, step), inputs.pick(240, 320)
    inputs.notes.append(f"step {step}, {shape[1]} columns")
    block, plane = SiftBlock(PatchGrid(shape, step), setup.memory), np.empty(shape, np.int16)
    inputs.fill(plane, "tone", setup.precision)
    if inputs.pick(True, False, False):  # stripes fill cells to the brim
        y, x = np.indices(shape)
        ramp = (inputs.pick(0, 1) * x + inputs.pick(-1, 0, 1) * y) // inputs.between(1, 3)
        plane[:] = ramp % 2 * setup.precision.highest("tone")
    (out,) = inputs.scramble(np.empty((LENGTH, block.count), np.int16))
    return block.pool(plane, out), inputs.scramble(*block.gradients[2:], *block.pooling[-3:])


@trials_of("normalise_columns", 150)
def descriptors(inputs: Inputs) -> Made:
    setup = inputs.setup("cell", "descriptor")
    block, state = SiftBlock(PatchGrid((30, 240), 10), setup.memory), setup.work.state
    shape, highest = (LENGTH * inputs.pick(1, 1, 1, 3), block.count), int(setup.precision.highest("cell"))
    highest = min(
        highest, int((2**31 / shape[0]) ** 0.5) - 1
    )  # as is every pooled cell, whose window is under 1
    shares = inputs.random.random(shape[1]) ** inputs.pick(0, 4)  # columns range from one cell to all
    values = inputs.values(shape, 0, highest) * (inputs.random.random(shape) < shares)
    values >>= inputs.random.integers(0, inputs.pick(1, 12), shape[1])
    state.relative_noise = inputs.pick(0, inputs.of_any_size(int(setup.precision.scalar(2))))
    return block.normalise(values.astype(np.int16), state), inputs.scramble(*block.norms[-2:])


def _bag(inputs: Inputs, setup: Setup, patches: int, words: int) -> tuple[Project, CountWords]:
    """Return the stages of a feature with any PCA and vocabulary."""
    random, length = inputs.random, inputs.pick(5, 24, 128)
    basis = random.normal(
        0, inputs.pick(0.3, 1, 3) / length**0.5, (inputs.pick(4, 24, 200, inputs.between(1, 40)), length)
    )
    vocabulary = random.normal(0, inputs.pick(0.003, 0.3, 1, 4), (words, len(basis)))
    vocabulary = vocabulary[
        inputs.pick(np.arange(words), random.integers(0, words, words))
    ]  # twice makes ties
    support, damped = np.zeros((inputs.between(1, 70), words), np.uint16), inputs.pick(True, False)
    for each in support:
        each[:] = _histogram(inputs, patches, words, damped)
    feature = Feature("sift", 10, random.random(length), basis, vocabulary, 1.0, support, damped)
    values = np.zeros((-(-length // 8) * 8, 32 * inputs.pick(1, 2, 3, 17)), np.int16)
    descriptor = SimpleNamespace(length=length, values=values, patches=np.arange(patches, dtype=np.uint32))
    projection = Project(setup, feature, SimpleNamespace(descriptor=descriptor))
    return projection, CountWords(setup, feature, projection)


def _histogram(inputs: Inputs, patches: int, words: int, damped: bool) -> np.ndarray:
    shares = inputs.random.dirichlet(np.full(words, inputs.pick(0.01, 0.3, 10)))
    return bin_values(patches, damped)[inputs.random.multinomial(patches, shares)]


@trials_of("project", 150)
def projected(inputs: Inputs) -> Made:
    setup = inputs.setup("descriptor", "basis", "word")
    stage, _ = _bag(inputs, setup, 1, 1)
    inputs.fill(stage.source.descriptor.values, "descriptor", setup.precision)
    return stage.calls_for(inputs.mode())[0], inputs.scramble(stage.scratch)


@trials_of("nearest", 300)
def chosen(inputs: Inputs) -> Made:
    setup, mode = inputs.setup("word"), inputs.mode()
    projection, stage = _bag(inputs, setup, 1, inputs.pick(inputs.between(1, 40), inputs.between(1, 300)))
    projection.calls_for(mode)
    inputs.fill(projection.points, "word", setup.precision)
    points = projection.points
    points >>= inputs.pick(0, 0, 3, 4, 5, 16)
    points[:, inputs.random.random(points.shape[1]) < inputs.pick(0, 0.3, 0.95)] = points[:, -1:]  # flat
    return stage.calls_for(mode)[0], inputs.scramble(projection.scratch)


@trials_of("chi2_counts", 150)
def distances(inputs: Inputs) -> Made:
    setup, patches, words = (
        inputs.setup("reciprocal"),
        inputs.pick(40, 300, 1980, 3072),
        inputs.between(1, 60),
    )
    _, bag = _bag(inputs, setup, patches, words)
    bag.histogram[:] = _histogram(inputs, patches, words, bag.feature.damped)
    return ChiSquared(setup, [bag]).calls_for(inputs.mode())[0], ()
