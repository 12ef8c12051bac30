"""The front end against its definition, and its backends against each other."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from isp.errors import IspError
from isp.frame import Frame
from isp.layout import ORDERS
from isp.pipeline import Pipeline
from isp.precision import Precision
from tests.backends import C_BACKENDS, every_backend, needs_c
from tests.definitions import bilinear, site_channels, site_colours

FIXED, FLOAT = Precision(), Precision.load("float")
ONE = 2**15


def run(frame, backend="auto", precision=FIXED, staged=False, skip=()):
    return Pipeline(precision=precision, backend=backend, staged=staged, skip=skip).front_end(frame)


def overlaps(inputs, outputs):
    """The share of each output that each input covers: cut the axis at every edge of either."""
    edges = np.union1d(np.arange(inputs + 1) * outputs, np.arange(outputs + 1) * inputs)
    pieces = np.diff(edges) / inputs, (edges[:-1] // inputs, edges[:-1] // outputs)
    return sparse.csr_matrix(pieces, (outputs, inputs))


def area_average(plane):
    height, width = plane.shape
    if height > width:
        return area_average(plane.T).T
    return overlaps(height, 240) @ (overlaps(width, 320) @ plane.T.astype(float)).T


def defined(samples, frame, statistics):
    """The viewfinder with 1 as white, its validity, and the samples that were cut off below black."""
    order, black = frame.layout.order, np.array(frame.black)
    white = np.minimum(frame.white, statistics.clip_level)
    sites, ranges, lsb = (
        site_channels(order, samples.shape),
        white - black,
        2.0 ** (int(white.max()).bit_length() - 16),
    )
    wanted = 2 ** np.ceil(np.log2(max(6 * statistics.noise, 1))) if statistics.noise else 0
    pedestal = min(wanted, black.min(), ranges.min() / 4) // lsb * lsb
    held = np.minimum(samples, white[sites])
    rgb = bilinear(np.maximum(held - black[sites], -pedestal), order)
    planes = [
        area_average(p) / r for p, r in zip(rgb, (ranges[0], ranges[1:3].mean(), ranges[3]), strict=True)
    ]
    return (
        np.stack(planes),
        area_average(held >= white[sites]) == 0,
        (samples < black[sites] - pedestal).sum(),
    )


def pack(samples, bits):
    """CSI-2: each sample's top eight bits, then a byte of the group's low bits, the first sample's lowest."""
    low_bits = bits - 8
    group = 8 // low_bits
    groups = np.pad(samples, ((0, 0), (0, -samples.shape[1] % group))).reshape(len(samples), -1, group)
    low = ((groups % 2**low_bits) << (low_bits * np.arange(group))).sum(axis=2, keepdims=True)
    return np.concatenate([groups >> low_bits, low], axis=2).reshape(len(samples), -1)


def make_case(size, depth="10", order="RGGB", fill="noise", padding=0, levels="shared", seed=0):
    rng, bits = np.random.default_rng(seed), int(depth.removesuffix("_CSI2P"))
    top, shape = 2**bits - 1, size[::-1]
    black, white = {
        "none": (0, top),
        "shared": (2**bits // 16, top),
        "each": (rng.integers(4, top // 4, 4) / (4 if bits < 15 else 1), rng.integers(top // 2 + 1, top, 4)),
    }[levels]
    samples = {
        "noise": lambda: rng.integers(0, top + 1, shape),
        "specks": lambda: np.where(rng.random(shape) < 0.002, top, rng.integers(0, top // 2, shape)),
        "clumps": lambda: np.where(rng.random(shape) < 0.08, top - rng.integers(0, 2, shape), top // 3),
        "night": lambda: np.where(
            rng.random(shape) < 0.002, top // 2, rng.normal(top / 16, top / 200, shape)
        ).astype(int),
        "bright": lambda: rng.integers(top * 0.45, top * 0.96, shape),
        "ends": lambda: rng.integers(0, 2, shape) * top,
        "dim": lambda: rng.integers(0, top // 8, shape),
        "black": lambda: np.zeros(shape, int),
        "white": lambda: np.full(shape, top),
    }[fill]()
    packed = depth.endswith("P")
    dtype = np.uint8 if packed or bits == 8 else np.uint16
    rows = (pack(samples, bits) if packed else samples).astype(dtype)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=np.iinfo(dtype).max)
    return samples, Frame.from_array(rows, f"S{order}{depth}", size=size, black=black, white=white)


DEPTHS = [*map(str, range(8, 17)), "10_CSI2P", "12_CSI2P"]
FILLS = ["noise", "specks", "clumps", "night", "bright", "ends", "dim", "black", "white"]
EXAMPLES = [
    *({"size": size} for size in [(2, 2), (3, 2), (2, 3), (3, 3), (320, 240), (319, 241), (640, 480)]),
    {"size": (487, 651), "fill": "specks", "order": "GBRG", "depth": "10_CSI2P", "padding": 7},
    *({"size": (5, 16384 - n), "depth": "16", "fill": "white", "levels": "none"} for n in (0, 3)),
    {"size": (4, 16381), "depth": "16", "fill": "specks"},
    {"size": (2**18 - 1, 2), "depth": "16", "fill": "white", "levels": "none"},
    {"size": (20011, 3), "depth": "12_CSI2P", "fill": "specks"},
    *({"size": (37, 29), "order": order, "levels": "each"} for order in ORDERS),
    *({"size": (67, 18), "depth": depth, "padding": 3} for depth in DEPTHS),
    *({"size": (48, 33), "depth": depth, "fill": fill} for depth in ("8", "16") for fill in FILLS[2:]),
]
examples = pytest.mark.parametrize("case", EXAMPLES, ids=lambda case: "-".join(map(str, case.values())))
cases = st.fixed_dictionaries(
    {
        "size": st.tuples(*[st.integers(2, 40) | st.integers(2, 700)] * 2),
        "depth": st.sampled_from(DEPTHS),
        "order": st.sampled_from(ORDERS),
        "fill": st.sampled_from(FILLS),
        "padding": st.integers(0, 9),
        "levels": st.sampled_from(["none", "shared", "each"]),
        "seed": st.integers(0, 1000),
    }
)


def assert_same(view, other):
    assert_array_equal(view.viewfinder.planes, other.viewfinder.planes)
    assert_array_equal(view.valid, other.valid)
    assert view.saturations == other.saturations


def assert_meets_definition(case):
    samples, frame = make_case(**case)
    view, floats = run(frame, skip="defects"), run(frame, precision=FLOAT, skip="defects")
    planes, valid, below_black = defined(samples, frame, view.statistics)
    assert np.abs(view.viewfinder.planes - np.minimum(planes * ONE, ONE - 1)).max() <= 0.501  # rounded once
    assert np.abs(floats.viewfinder.planes - np.minimum(planes, 1)).max() < 1e-5
    assert (planes * ONE > ONE - 0.499).sum() <= view.saturations["downscale"]
    assert (planes * ONE > ONE - 0.501).sum() >= view.saturations["downscale"]
    for result in (view, floats):
        assert_array_equal(result.valid, valid)
        assert (result.saturations["offset"], result.saturations["demosaic"]) == (below_black, 0)
    assert_same(run(frame, staged=True), run(frame))


@examples
def test_examples_meet_the_definition(case):
    assert_meets_definition(case)


@given(cases)
def test_any_frame_meets_the_definition(case):
    assert_meets_definition(case)


@needs_c
@examples
def test_c_equals_numba_on_examples(case):
    frame = make_case(**case)[1]
    for skip in (), "defects":
        theirs = run(frame, "numba", skip=skip)
        for backend in C_BACKENDS:
            assert_same(ours := run(frame, backend, skip=skip), theirs)
            assert ours.statistics == theirs.statistics, backend


@pytest.mark.parametrize("backend", C_BACKENDS)
@given(cases, st.integers(2, 15), st.integers(0, 3), st.sampled_from(["nearest", "floor"]))
def test_c_equals_numba_on_any_frame_and_viewfinder_format(backend, case, bits, whole_bits, rounding):
    row = {"bits": bits, "fraction": max(bits - whole_bits, 0), "rounding": rounding}
    frame, precision = make_case(**case)[1], FIXED.with_rows(viewfinder=row)
    assert_same(run(frame, backend, precision), run(frame, "numba", precision))


@every_backend
@pytest.mark.parametrize(
    ("bits", "samples", "packed"),
    [
        (10, [0x004, 0x3F9, 0x156, 0x2AB], [0x01, 0xFE, 0x55, 0xAA, 0b11_10_01_00]),
        (12, [0xABC, 0x123, 0x00F, 0xFF0], [0xAB, 0x12, 0x3C, 0x00, 0xFF, 0x0F]),
    ],
)
def test_packed_bytes_mean_what_the_format_defines(backend, bits, samples, packed):
    rows, plain = np.tile(np.uint8(packed), (4, 20)), np.tile(np.uint16(samples), (4, 20))
    frame = Frame.from_array(rows, f"SRGGB{bits}_CSI2P", size=(80, 4), black=0)
    assert_same(run(frame, backend), run(Frame.from_array(plain, f"SRGGB{bits}", black=0), backend))


@every_backend
@pytest.mark.parametrize("order", ORDERS)
def test_red_stays_red(backend, order):
    mosaic = np.uint16([512, 256, 128])[site_colours(order, (31, 45))]
    view = run(Frame.from_array(mosaic, order, black=0, white=1024), backend)
    assert (view.linear() == [0.5, 0.25, 0.125]).all()


@every_backend
def test_one_scene_gives_the_same_codes_at_any_depth(backend):
    samples = make_case((101, 77))[0].astype(np.uint16)
    ten, twelve, sixteen = (
        run(Frame.from_array(samples << s, f"SBGGR{10 + s}", black=12.5 * 2**s, white=1023 << s), backend)
        for s in (0, 2, 6)
    )
    assert_same(ten, twelve)
    assert_same(ten, sixteen)


@pytest.mark.parametrize("precision", [FIXED, FLOAT], ids=["fixed", "float"])
@pytest.mark.parametrize("shape", [(2, 2), (251, 333), (500, 37)])
def test_linear_rgb_is_offset_and_averaged_and_blanked_pixels_are_invalid(precision, shape):
    rng, black, white = np.random.default_rng(0), np.array([10, 20, 30]), np.array([3990, 3995, 3998])
    rgb = rng.integers(0, 4000, (*shape, 3), np.uint16)
    rgb[0, 1] = 0
    view = run(Frame.from_array(rgb, black=black, white=white), "auto", precision)
    kept = 10 if view.statistics.noise else 0  # codes below black
    linear = np.minimum(np.maximum(rgb - black, -kept) / (white - black), 1)
    assert (
        np.abs(view.linear() - np.dstack([area_average(linear[..., c]) for c in range(3)])).max() <= 1 / ONE
    )
    assert_array_equal(view.valid, area_average((rgb >= white).any(axis=2) | ~rgb.any(axis=2)) == 0)
    assert view.saturations["offset"] == (rgb < black - kept).sum()


@every_backend
def test_kept_buffers_carry_nothing_from_frame_to_frame(backend):
    pipeline = Pipeline(backend=backend)
    frames = [make_case((w, 21), fill=fill)[1] for w in (*range(30, 36), 30) for fill in ("white", "specks")]
    views = [pipeline.front_end(frame) for frame in frames]
    for view, frame in zip(views, frames, strict=True):
        assert_same(view, run(frame, backend))


def test_staged_runs_show_each_stage_at_full_depth():
    samples, frame = make_case((11, 14), order="GRBG")
    taps = {}
    Pipeline(staged=True, probe=lambda name, out: taps.update({name: out.copy()})).front_end(frame)
    assert list(taps) == ["offset", "defects", "demosaic", "downscale", "gray_world"]
    assert_array_equal(taps["offset"], np.maximum(samples - 64, 0) << 6)
    assert_array_equal(taps["demosaic"], 4 * bilinear(taps["defects"], "GRBG"))


@every_backend
@pytest.mark.parametrize("place", [(0, 0), (17, 20), (29, 40)])
def test_a_sample_beyond_the_depth_is_refused(backend, place):
    mosaic = np.zeros((30, 41), np.uint16)
    mosaic[place] = 4000
    with pytest.raises(IspError, match="largest value is 4000"):
        run(Frame.from_array(mosaic, "SRGGB10", black=0), backend)


def test_frames_too_tall_to_sum_and_bare_arrays_are_refused():
    with pytest.raises(IspError, match="16384 rows"):
        run(make_case((2, 16385))[1])
    with pytest.raises(IspError, match="not a Frame"):
        run(np.zeros((4, 4), np.uint16))
