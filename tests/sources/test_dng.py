"""The DNG tags that are read beside LibRaw, against the specification's definitions."""

import struct

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

import isp
from isp.shading import Window
from tests.definitions import site_channels, site_colours
from tests.raw_files import NOISE, SITES, gain_map, opcode_list, upright, write_dng

REPEAT, BLACK, DELTA_H, DELTA_V, WHITE = range(50713, 50718)
CROP_ORIGIN, CROP_SIZE, ACTIVE_AREA = 50719, 50720, 50829
LINEAR_RAW = 34892
RGB = np.dstack([NOISE, NOISE // 2, NOISE // 3])
SMALL = st.integers(0, 5)


def rationals(code, values, kind="2I"):
    return (
        code,
        kind,
        np.size(values),
        [part for value in np.ravel(values) for part in (round(value * 100), 100)],
    )


@st.composite
def geometries(draw):
    """The options of `write_dng` for a 64×48 image, its active area's shape, and the crop in each of them."""
    top, left, y, x = (draw(SMALL) for _ in range(4))
    height, width = 48 - top - draw(SMALL), 64 - left - draw(SMALL)
    rows, columns = height - y - draw(SMALL), width - x - draw(SMALL)
    options = {
        "order": draw(st.sampled_from([*SITES])),
        "orientation": draw(st.integers(1, 8)),
        "preview": draw(st.booleans()),
        "byteorder": draw(st.sampled_from("<>")),
        "extra": [
            (ACTIVE_AREA, "I", 4, (top, left, top + height, left + width)),
            draw(st.sampled_from([(CROP_ORIGIN, "H", 2, (x, y)), rationals(CROP_ORIGIN, (x, y))])),
            rationals(CROP_SIZE, (columns, rows)),
        ],
    }
    in_stored = np.s_[top + y : top + y + rows, left + x : left + x + columns]
    return options, (height, width), in_stored, np.s_[y : y + rows, x : x + columns]


@given(geometries(), st.sampled_from([(1, 1), (2, 2), (1, 2), (4, 4), (3, 2)]), st.booleans())
def test_pixels_order_and_blacks_follow_the_areas_and_the_turn(tmp_path, geometry, repeat, has_deltas):
    options, (height, width), in_stored, in_active = geometry
    rng = np.random.default_rng(height * width)
    pattern = rng.uniform(40, 80, repeat).round(2)
    by_row, by_column = (rng.uniform(-3, 5, side).round(2) * has_deltas for side in (height, width))
    options["extra"] += [(REPEAT, "H", 2, repeat), rationals(BLACK, pattern)]
    if has_deltas:
        options["extra"] += [rationals(DELTA_V, by_row, "2i"), rationals(DELTA_H, by_column, "2i")]
    frame = isp.read(write_dng(tmp_path / "a.dng", **options))

    turn = options["orientation"]
    np.testing.assert_array_equal(frame.pixels, upright(NOISE[in_stored], turn))
    colours = upright(site_colours(options["order"], (height, width))[in_active], turn)
    np.testing.assert_array_equal(site_colours(frame.layout.order, colours.shape), colours)
    blacks = np.tile(pattern, (height, width))[:height, :width] + by_row[:, None] + by_column
    blacks, channels = upright(blacks[in_active], turn), site_channels(frame.layout.order, colours.shape)
    np.testing.assert_allclose(frame.black, [blacks[channels == c].mean() for c in range(4)], atol=1e-3)


def test_a_long_list_of_deltas_is_read_whole(tmp_path):
    deltas = rationals(DELTA_H, np.repeat([-1, 2], 1000), "2i")
    frame = isp.read(write_dng(tmp_path / "a.dng", np.full((24, 2000), 99, np.uint16), extra=[deltas]))
    assert frame.black == (60.5, 61.5, 62.5, 63.5)


def test_the_real_cinema_frame_is_cropped(data):
    assert isp.read(data / "raw/cinema_default_crop.dng").size == (1920, 1080)


def gains_by_pixel(points, shape, spacing, origin):
    """A map's gain at the centre of each pixel of the active area."""
    steps = [
        ((np.arange(n) + 0.5) / n - first) / step
        for n, step, first in zip(shape, spacing, origin, strict=True)
    ]
    return map_coordinates(points, np.meshgrid(*steps, indexing="ij"), order=1, mode="nearest")


def table_by_pixel(frame):
    """(3, H, W): the frame's table, whose gains stand at the centres of its cells."""
    shading = frame.sensor.shading
    spacing = 1 / np.array(shading.grid)
    return np.array([gains_by_pixel(t, frame.size[::-1], spacing, spacing / 2) for t in shading.gains[0]])


@given(
    geometries(),
    st.sampled_from(["sites", "shared", "planes", "linear"]),
    st.sampled_from([((1 / 4, 1 / 6), (0, 0)), ((0.15, 0.2), (0.2, -0.1))]),
)
def test_gain_maps_of_any_kind_follow_the_areas_and_the_turn(tmp_path, geometry, kind, places):
    options, shape, _, in_active = geometry
    y, x = np.mgrid[0:1:5j, 0:1:7j]
    points = np.dstack([1 + 2 * y * y + x, 1.5 + x * y, 2 - y + x * x])
    placed = {"spacing": places[0], "origin": places[1]}
    if kind == "sites":
        colours = site_colours(options["order"], (2, 2))
        maps = [gain_map(points[..., colours[s]], (*s, *shape), pitch=2, **placed) for s in np.ndindex(2, 2)]
    elif kind == "shared":
        points[:] = points[..., :1]
        maps = [gain_map(points[..., 0], (0, 0, *shape), **placed)]
    else:
        maps = [gain_map(points, (0, 0, *shape), planes=3, **placed)]
    options["extra"].append(opcode_list(3 if kind == "planes" else 2, (1, bytes(68)), *maps))
    if kind == "linear":
        options |= {"pixels": RGB, "photometric": LINEAR_RAW}
    frame = isp.read(write_dng(tmp_path / "a.dng", **options))
    expected = [gains_by_pixel(points[..., c], shape, *places)[in_active] for c in range(3)]
    expected = [upright(plane, options["orientation"]) for plane in expected]
    np.testing.assert_allclose(table_by_pixel(frame), expected, rtol=0.01)
    assert (frame.window, frame.warnings) == (Window(), ())


def test_maps_multiply_and_keep_to_their_planes_and_areas(tmp_path):
    everywhere, left_half = gain_map([[2]], (0, 0, 0, 0)), gain_map([[1.5]], (0, 0, 48, 32), plane=2)
    lists = opcode_list(2, everywhere), opcode_list(3, left_half)
    table = table_by_pixel(isp.read(write_dng(tmp_path / "a.dng", extra=lists)))
    np.testing.assert_allclose(table[:, 20, [10, 50]], [[2, 2], [2, 2], [3, 2]])


def test_a_radial_vignette_is_shading_too(tmp_path):
    vignette = opcode_list(3, (3, struct.pack(">7d", 0.8, 0.3, 0, 0, 0.1, 0.25, 0.5)))
    y, x = np.mgrid[:48, :64] + 0.5
    r = np.hypot(y - 24, x - 16) / np.hypot(24, 48)
    table = table_by_pixel(isp.read(write_dng(tmp_path / "a.dng", extra=[vignette])))
    np.testing.assert_allclose(table, [1 + 0.8 * r**2 + 0.3 * r**4 + 0.1 * r**10] * 3, rtol=0.01)


@pytest.fixture
def shaded_wall(tmp_path):
    """An even wall under (0.6, 1, 0.5) through a lens with a tinted corner and unequal greens."""
    shape, ramp = (480, 640), np.array([[0, 1], [0.5, 2]])
    codes, maps = np.empty(shape), []
    for site, level, loss in zip(np.ndindex(2, 2), (0.6, 1, 1, 0.5), (1.5, 0.3, 0.9, 0.2), strict=True):
        sites = np.s_[site[0] :: 2, site[1] :: 2]
        codes[sites] = 64 + 500 * level / gains_by_pixel(1 + loss * ramp, shape, (1, 1), (0, 0))[sites]
        maps.append(gain_map(1 + loss * ramp, (*site, *shape), pitch=2))
    tags = [opcode_list(2, *maps), (BLACK, "H", 4, [64] * 4)]
    return lambda name, **options: write_dng(
        tmp_path / name, codes.round().astype(np.uint16), extra=tags, **options
    )


@pytest.mark.parametrize(
    "options, format", [({}, None), ({"orientation": 6}, None), ({"order": "GBRG"}, "RGGB")]
)
def test_a_shaded_wall_comes_out_even(shaded_wall, options, format):
    result = isp.Pipeline(refine=False).process(isp.read(shaded_wall("a.dng", **options), format=format))
    np.testing.assert_allclose(result.illuminant, (0.6, 1, 0.5), atol=0.002)
    assert np.ptp(result.image[1:-1, 1:-1]) <= 3


def test_a_given_sensors_shading_replaces_the_files_and_only_that_follows_a_pi_mode(shaded_wall):
    path = shaded_wall("imx219.dng")
    own = isp.read(path).sensor.shading
    kept = isp.read(path, isp.Sensor("imx219", ccm=np.eye(3)))
    assert (kept.sensor.shading, kept.window, isp.read(path).window) == (own, Window(), Window())
    given = isp.Sensor("imx219", shading={"gains": np.full((3, 2, 2), 1.5)})
    replaced = isp.read(path, given)
    assert replaced.sensor.shading == given.shading and replaced.window.width == 1280 / 3280


def test_opcodes_that_change_levels_and_are_left_out_are_named(tmp_path):
    lists = opcode_list(1, gain_map([[2]], (0, 0, 48, 64))), opcode_list(2, (4, bytes(8)), (12, bytes(40)))
    (warning,) = isp.read(write_dng(tmp_path / "a.dng", extra=lists)).warnings
    assert warning.endswith("GainMap in OpcodeList1, ScalePerRow in OpcodeList2.")


@given(geometries())
def test_linear_raw_is_rgb_with_a_level_for_each_channel(tmp_path, geometry):
    options, _, in_stored, _ = geometry
    options["extra"] += [rationals(BLACK, (10.5, 20, 30)), (WHITE, "H", 3, (1000, 1010, 1020))]
    frame = isp.read(write_dng(tmp_path / "a.dng", RGB, photometric=LINEAR_RAW, **options), format="SRGGB10")
    expected = np.dstack([upright(RGB[in_stored][..., c], options["orientation"]) for c in range(3)])
    np.testing.assert_array_equal(frame.pixels, expected)
    assert (frame.black, frame.white) == ((10.5, 20, 20, 30), (1000, 1010, 1010, 1020))
    np.testing.assert_allclose(frame.sensor.ccm, np.eye(3), atol=2e-3)


@pytest.mark.parametrize("pixels, photometric", [(NOISE, 32803), (RGB, LINEAR_RAW)])
def test_floats_keep_their_place_between_black_and_white(tmp_path, pixels, photometric):
    levels = (REPEAT, "H", 2, (1, 1)), rationals(BLACK, 0.02), (WHITE, "H", 1, 1)
    floats = pixels.astype(np.float32) / 1000
    frame = isp.read(write_dng(tmp_path / "a.dng", floats, photometric=photometric, extra=levels))
    shares = (frame.pixels - frame.black[0]) / (frame.white[0] - frame.black[0])
    np.testing.assert_allclose(shares, (floats - 0.02) / 0.98, atol=1e-3)


def test_the_real_lossy_linear_frame_gives_about_the_phones_own_light(data):
    frame = isp.read(data / "raw/phone_linear.dng")
    assert (frame.size, frame.warnings) == ((600, 338), ())
    as_shot_neutral = 0.515625, 1, 0.65625
    np.testing.assert_allclose(isp.Pipeline().process(frame).illuminant, as_shot_neutral, atol=0.06)


@pytest.mark.parametrize(
    "compression, name", [(52546, "JPEG XL"), (34892, "lossy JPEG"), (8, "deflate"), (5, "LZW"), (999, "999")]
)
def test_a_compression_that_libraw_lacks_is_named(tmp_path, compression, name):
    path = write_dng(tmp_path / "a.dng")
    with tifffile.TiffFile(path, mode="r+b") as file:
        file.pages[0].tags["Compression"].overwrite(compression)
    with pytest.raises(isp.IspError, match=f"compressed with .*{name}.*uncompressed") as caught:
        isp.read(path)
    assert "convert it to DNG" not in str(caught.value)


def test_separate_planes_are_refused_and_not_scrambled(tmp_path):
    path = write_dng(
        tmp_path / "a.dng", RGB.transpose(2, 0, 1), photometric=LINEAR_RAW, planarconfig="separate"
    )
    with pytest.raises(isp.IspError, match="separate planes"):
        isp.read(path)


SOUND_MAP = gain_map(np.ones((2, 2)), (0, 0, 48, 64))


@pytest.mark.parametrize(
    "tag, cause",
    [
        ((51009, 7, 30, opcode_list(2, SOUND_MAP)[3][:30]), "OpcodeList2"),
        ((51022, 7, 8, b"\xff" * 8), "OpcodeList3"),
        (opcode_list(2, (9, SOUND_MAP[1][:-4])), "OpcodeList2"),
        (opcode_list(2, gain_map([[1, np.nan]], (0, 0, 48, 64))), "OpcodeList2"),
        (opcode_list(2, gain_map([[1, 2]], (0, 0, 48, 64), spacing=(1, 0))), "OpcodeList2"),
        (opcode_list(2, gain_map([[1, 2]], (0, 0, 48, 64), pitch=0)), "OpcodeList2"),
        (opcode_list(2, gain_map([[1, -2]], (0, 0, 48, 64))), "gains outside"),
        ((CROP_ORIGIN, "H", 2, (70, 0)), "DefaultCrop"),
        ((CROP_SIZE, "2I", 2, (60, 0, 40, 1)), "DefaultCropSize"),
        ((ACTIVE_AREA, "H", 4, (40, 0, 8, 64)), "ActiveArea"),
        ((BLACK, "H", 3, (1, 2, 3)), "BlackLevel"),
        ((BLACK, "s", 0, "sixty"), "BlackLevel"),
        ((DELTA_V, "2i", 2, (1, 1, 1, 1)), "BlackLevelDeltaV"),
    ],
)
def test_a_damaged_tag_is_named_in_one_line(tmp_path, capfd, tag, cause):
    with pytest.raises(isp.IspError, match=rf"^\S*a\.dng: [^\n]*{cause}[^\n]*Copy the file again"):
        isp.read(write_dng(tmp_path / "a.dng", extra=[tag]))
    assert capfd.readouterr() == ("", "")


def test_a_tag_that_points_past_the_file_is_not_taken_for_absent(tmp_path):
    path = write_dng(tmp_path / "a.dng", extra=[opcode_list(2, SOUND_MAP)])
    with tifffile.TiffFile(path) as file:
        entry = file.pages[0].tags[51009].offset
    with open(path, "r+b") as file:
        file.seek(entry + 8)
        file.write(struct.pack("<I", 1 << 30))
    with pytest.raises(isp.IspError, match="OpcodeList2 tag is damaged"):
        isp.read(path)
