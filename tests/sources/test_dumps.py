import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isp.errors import IspError
from isp.layout import Layout
from isp.sources import read
from isp.sources.inputs import expand
from tests.photographs import scene, shoot


@pytest.fixture
def dump(tmp_path):
    """Four rows of 32 bytes."""
    path = tmp_path / "é frame.RAW"
    path.write_bytes(bytes([200, 3] * 64))
    return path


@pytest.mark.parametrize("order", ["RGGB", "GRBG", "GBRG", "BGGR"])
def test_sixteen_bit_samples_are_little_endian(dump, order):
    frame = read(dump, size="16x4", format=f"S{order}10", black=64)
    assert (frame.layout.order, frame.name, frame.warnings) == (order, str(dump), ())
    assert frame.pixels.tolist() == [[968] * 16] * 4


@pytest.mark.parametrize("format", ["SRGGB8", "SRGGB10_CSI2P", "SRGGB12_CSI2P", "SRGGB16"])
def test_bytes_and_padding_stay_as_they_came(dump, format):
    frame = read(dump, size=(7, 4), format=format, stride=32, black=0)
    assert (frame.size, frame.pixels.tobytes()) == ((7, 4), dump.read_bytes())


def test_padding_is_not_taken_for_samples(tmp_path):
    np.array([[1, 2, 65535]] * 2, "<u2").tofile(tmp_path / "a.raw")
    assert read(tmp_path / "a.raw", size="2x2", format="SRGGB10", stride=6, black=0).size == (2, 2)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"size": "16x5"}, "needs 160 bytes, but the file has 128.*truncated"),
        ({"size": "14x4"}, "needs 112 bytes, but the file has 128.*--stride 32"),
        ({"format": "SRGGB8"}, "needs 64 bytes, but the file has 128.*--format SRGGB16"),
        ({"stride": 16}, "at least 128 bytes, not 64; the file has 128"),
        ({"stride": 0}, "the file has 128"),
        ({"format": "SRGGB9"}, "largest value is 968"),
        ({"size": None}, "needs --size"),
        ({"size": "20000x20000"}, "megapixels"),
        ({"black": None}, "--black"),
    ],
)
def test_a_wrong_description_gets_the_numbers(dump, options, message):
    with pytest.raises(IspError, match=rf"^[^:]*frame\.RAW: [^:]*{message}"):
        read(dump, **{"size": "16x4", "format": "SRGGB10", "black": 0} | options)


def test_a_black_level_on_the_wrong_scale_is_flagged(dump):
    (warning,) = read(dump, size="16x4", format="SRGGB16", black=4096).warnings
    assert "far below the black level 4096" in warning


@pytest.mark.parametrize(
    "file, size, format, wrong",
    [
        ("raw/rose_768x512_14bit_rggb.raw", "768x512", "SRGGB14", {"size": "320x240"}),
        ("raw/rose_768x512_14bit_rggb.raw", "768x512", "SRGGB14", {"size": "512x384"}),
        ("raw/rose_768x512_14bit_rggb.raw", "768x512", "SRGGB14", {"size": "768x256"}),
        ("raw/rose_768x512_14bit_rggb.raw", "768x512", "SRGGB14", {"size": "384x256"}),
        ("raw/pi_imx219_1920x1080_SBGGR10_CSI2P.raw", "1920x1080", "SBGGR10_CSI2P", {"size": "1920x540"}),
        ("charts/grass_2592x1536_8bit_GRBG.raw", "2592x1536", "SGRBG8", {"size": "2592x768"}),
        ("charts/path_2592x1536_8bit_GRBG.raw", "2592x1536", "SGRBG8", {"size": "2592x768"}),
        ("charts/green-board_2592x1536_8bit_GRBG.raw", "2592x1536", "SGRBG8", {"size": "2592x768"}),
        ("raw/rose_768x512_14bit_rggb.raw", "768x512", "SRGGB14", {"format": "SRGGB8"}),
        ("raw/pi_imx219_1920x1080_SBGGR10_CSI2P.raw", "1920x1080", "SBGGR10_CSI2P", {"size": "1280x720"}),
        ("charts/grass_2592x1536_8bit_GRBG.raw", "2592x1536", "SGRBG8", {"size": "1640x1200"}),
    ],
)
def test_a_video_is_told_from_one_frame_of_another_size(data, tmp_path, file, size, format, wrong):
    options = {"size": size, "format": format, "black": 0}
    (tmp_path / "video.raw").write_bytes((data / file).read_bytes() * 2)
    assert len(expand([tmp_path / "video.raw"], **options)) == 2
    (item,) = expand([data / file], **options | wrong)
    with pytest.raises(IspError, match=f"bytes, but the file has {(data / file).stat().st_size}"):
        item.read()


def picture(name="pagoda"):
    return shoot(scene(name)).pixels[:800]  # 1280 wide


def frames_of(path, pixels, size, **options):
    np.asarray(pixels, "<u2").tofile(path)
    return expand(path, size=size, format="SRGGB12", black=256, **options)


@pytest.mark.parametrize("height", [400, 200, 300, 267])
@pytest.mark.parametrize("stride", [None, 2560])
def test_one_picture_is_not_cut_into_frames(tmp_path, height, stride):
    (item,) = frames_of(tmp_path / "a.raw", picture(), f"1280x{height}", stride=stride)
    video = "" if 800 % height else f" If it holds several frames.*--size 1280x{height}x{800 // height}."
    with pytest.raises(IspError, match=f"would fit --size 1280x800.{video}$"):
        item.read()


def test_a_video_at_half_its_height_is_refused(tmp_path):
    (item,) = frames_of(tmp_path / "a.raw", [picture()] * 3, "1280x400")
    with pytest.raises(IspError, match="needs 1024000 bytes, but the file has 6144000"):
        item.read()


@pytest.mark.parametrize(
    "video",
    [
        lambda: [picture()] * 3,
        lambda: [np.roll(picture(), 40 * i, axis=1) for i in range(3)],
        lambda: [np.roll(picture(), 40 * i, axis=0) for i in range(3)],
        lambda: [picture(), picture("flower"), picture() // 2 + 128],
        lambda: np.random.default_rng(0).normal(256, 3, (3, 800, 1280)),
    ],
    ids=["still", "pan", "tilt", "cuts", "dark"],
)
def test_real_videos_are_accepted(tmp_path, video):
    assert len(frames_of(tmp_path / "a.raw", video(), "1280x800")) == 3


def test_a_stated_count_is_believed_if_the_length_agrees(tmp_path):
    frames = [item.read() for item in frames_of(tmp_path / "a.raw", picture(), "1280x400x2")]
    assert [(frame.size, frame.warnings) for frame in frames] == [((1280, 400), ())] * 2
    (item,) = frames_of(tmp_path / "a.raw", picture(), "1280x400x1")
    with pytest.raises(IspError, match="2 frames, not 1"):
        item.read()


def test_a_padded_video_without_its_stride_is_refused_even_if_featureless(tmp_path):
    (item,) = frames_of(tmp_path / "a.raw", np.full((5, 48, 112), 300), "100x48")
    with pytest.raises(IspError, match="--stride 224"):
        item.read()
    assert len(frames_of(tmp_path / "a.raw", np.full((5, 48, 112), 300), "100x48", stride=224)) == 5


@pytest.mark.parametrize("count", [1, 2])
def test_swapped_sides_are_refused_with_the_right_size(tmp_path, count):
    (item,) = frames_of(tmp_path / "a.raw", [picture()] * count, "800x1280")
    with pytest.raises(IspError, match=r"do not line up as 800x1280.*Give --size 1280x800\.$"):
        item.read()


def test_rows_that_fit_no_other_size_get_a_warning(tmp_path):
    (item,) = frames_of(tmp_path / "a.raw", picture(), "1000x1024")
    assert "do not line up" in item.read().warnings[0]


@pytest.mark.parametrize("format", ["SGRBG12", "SGBRG12", "SGRBG12_CSI2P"])
def test_misplaced_greens_are_refused_with_the_orders_that_fit(tmp_path, format):
    pixels = picture()[:96, :160].astype("<u2")
    if packing := format[7:]:
        even, odd = pixels[:, ::2], pixels[:, 1::2]
        pixels = np.dstack([even >> 4, odd >> 4, even & 15 | (odd & 15) << 4]).astype(np.uint8)
    pixels.tofile(tmp_path / "a.raw")
    with pytest.raises(IspError, match=rf"a\.raw: .*Give --format SRGGB12{packing} or SBGGR12{packing},"):
        read(tmp_path / "a.raw", size="160x96", format=format, black=256)
    assert not read(tmp_path / "a.raw", size="160x96", format=f"SRGGB12{packing}", black=256).warnings


@settings(max_examples=90)
@given(
    st.sampled_from(["photograph", "flat", "ramp", "stripes"]),
    st.sampled_from([(128, 96), (96, 128), (128, 72), (72, 128)]),
    st.sampled_from([(1, 1, 1), (0.6, 1, 0.6), (0.5, 1, 0.7), (1, 0.02, 0.01)]),
    st.sampled_from([0, 0.01, 0.1, 1, 4, 50]),
    st.tuples(*[st.sampled_from([0, 0.0005, 0.003, 0.03])] * 2),
    st.sampled_from([8, 10, 12, 16]),
    st.booleans(),
)
def test_no_good_frame_is_refused(tmp_path, kind, size, light, exposure, noises, bits, is_justified):
    """Dark, clipped, noisy and banded ones too, from a sensor whose greens are 6% apart."""
    (y, x), random = np.indices(size[::-1]), np.random.default_rng(bits)
    scenes = {"photograph": scene("pagoda")[6 * y, 6 * x, 1], "ramp": y / size[1], "stripes": y // 2 % 2}
    signal = exposure * scenes.get(kind, 0.5) * np.take(light, y % 2 + x % 2) * (1 + 0.06 * (y % 2 > x % 2))
    signal += random.normal(0, noises[0], y.shape) + random.normal(0, noises[1], (size[1], 1))
    step = 2 ** (16 - bits) if is_justified else 1
    (np.rint((signal + 1 / 16).clip(0, 1) * (2**bits - 1)) * step).astype("<u2").tofile(tmp_path / "a.raw")
    assert read(tmp_path / "a.raw", size=size, format="RGGB", black=2**bits * step / 16).size == size


def test_a_dark_frame_of_few_bits_in_the_top_of_its_words_is_not_taken_for_bytes(tmp_path):
    pixels = np.random.default_rng(0).normal(16, 1, (96, 160)).astype("<u2") << 8
    pixels[:, 4] += 128  # the low bytes are calm because they are empty
    pixels[::4, 4] -= 128
    pixels.tofile(tmp_path / "a.raw")
    assert read(tmp_path / "a.raw", size="160x96", format="RGGB", black=4096).layout.bits == 16


def test_a_video_is_read_a_frame_at_a_time(tmp_path):
    np.full((100, 240, 320), 300, "<u2").tofile(tmp_path / "a.raw")
    tracemalloc.start()
    sizes = [
        item.read().size for item in expand(tmp_path / "a.raw", size="320x240", format="SRGGB10", black=0)
    ]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sizes == [(320, 240)] * 100 and peak < 10 * 320 * 240 * 2


def test_repeats_of_a_frame_are_a_video_however_well_its_ends_meet(tmp_path):
    wave = np.add.outer(200 * np.sin(np.arange(48) * 2 * np.pi / 48), np.arange(64)) + 500
    np.tile(wave.astype("<u2"), (3, 1)).tofile(tmp_path / "still.raw")
    items = expand([tmp_path / "still.raw"], size="64x48", format="SRGGB10", black=64)
    assert [item.read().size for item in items] == [(64, 48)] * 3


def test_padded_frames_are_told_their_stride_and_no_count_that_leaves_bytes_over(tmp_path):
    np.full((3, 480, 832), 100, np.uint8).tofile(tmp_path / "a.raw")
    for size in "640x480", "640x480x3":
        (item,) = expand(tmp_path / "a.raw", size=size, format="SRGGB10_CSI2P", black=64)
        with pytest.raises(IspError, match=r"several frames.* with (--size 640x480x3 )?--stride 832\.$"):
            item.read()


def test_frames_padded_beyond_any_alignment_are_told_their_stride(tmp_path):
    frames = np.pad(np.stack([picture()] * 3), ((0, 0), (0, 0), (0, 32)))
    (item,) = frames_of(tmp_path / "a.raw", frames, "1280x800")
    with pytest.raises(IspError, match=r"has 6297600\. If it holds several frames.* --stride 2624\.$"):
        item.read()


@pytest.mark.parametrize("count", [2, 6])
@pytest.mark.parametrize("is_dark", [False, True])
def test_an_8_bit_video_under_a_bare_order_is_refused_with_its_format(tmp_path, is_dark, count):
    frame = np.random.default_rng(0).normal(16, 1, (800, 1280)) if is_dark else picture() >> 4
    np.stack([frame.astype(np.uint8)] * count).tofile(tmp_path / "a.raw")
    (item,) = expand(tmp_path / "a.raw", size="1280x800", format="RGGB", black=0)
    with pytest.raises(IspError, match="Give --format SRGGB8, or SRGGB16"):
        item.read()


FORMATS = st.sampled_from(["SRGGB8", "SRGGB10", "SRGGB12_BE", "SRGGB16", "pRAA", "pRCC", "pREE", "PC1R"])


@settings(max_examples=240)
@given(st.data(), st.integers(2, 70), st.integers(2, 40), FORMATS, st.integers(1, 4), st.booleans())
def test_every_hint_opens_the_file(tmp_path, data, width, height, format, frames, is_noise):
    layout, alignment = Layout.parse(format), data.draw(st.sampled_from([1, 32, 64]))
    stride = -(-layout.row_bytes(width) // alignment) * alignment
    length = frames * height * stride - data.draw(st.sampled_from([0, 0, 0, 1, stride]))
    np.random.default_rng(length).integers(0, 256 if is_noise else 2, length, np.uint8).tofile(
        tmp_path / "a.raw"
    )
    stated_height = data.draw(st.just(height) | st.integers(2, 40))
    options = {
        "size": f"{width}x{stated_height}" + data.draw(st.sampled_from(["", "", "x1", "x3"])),
        "format": data.draw(st.just(format) | FORMATS),
        "stride": data.draw(st.sampled_from([None, None, stride])),
        "black": 0,
    }
    try:
        read(tmp_path / "a.raw", **options)
        return
    except IspError as error:
        sentences = re.findall(r"(would fit|expand with) (.*?)\.", str(error))
    for kind, hints in sentences:
        for hint in hints.split(" or "):
            given = {
                name: int(v) if name == "stride" else v for name, v in re.findall(r"--(\w+) (\S+)", hint)
            }
            opened = [item.read() for item in expand(tmp_path / "a.raw", **options | given)]
            assert given and (len(opened) == 1) == (kind == "would fit")


@pytest.mark.parametrize("stride, bits", [(None, 8), (40, 8), (64, 16)])
def test_v4l2s_8_bit_code_is_meant_where_16_bits_cannot_be(tmp_path, stride, bits):
    (tmp_path / "a.raw").write_bytes(bytes(4 * (stride or 32)))
    assert read(tmp_path / "a.raw", size="32x4", format="GRBG", stride=stride, black=0).layout.bits == bits
