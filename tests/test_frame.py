import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from isp.errors import IspError
from isp.frame import Frame
from isp.layout import Layout
from isp.sensor.description import Sensor

MOSAIC = np.arange(35, dtype=np.uint16).reshape(5, 7) * 30


@pytest.mark.parametrize(
    "name, layout, bytes_for_7",
    [
        ("SGRBG8", Layout("GRBG", 8, "u8"), 7),
        ("SRGGB14", Layout("RGGB", 14, "u16"), 14),
        ("SBGGR10_CSI2P", Layout("BGGR", 10, "csi2p10"), 10),
        ("SGBRG12_CSI2P", Layout("GBRG", 12, "csi2p12"), 12),
    ],
)
def test_format_names(name, layout, bytes_for_7):
    assert Layout.parse(name) == Layout.parse(name.lower()) == layout
    assert (layout.name, layout.row_bytes(7)) == (name, bytes_for_7)


@pytest.mark.parametrize("name", ["", "SRGGB7", "SRGGB17", "SRGGB16_CSI2P", "SRGBG10", "RGGB_PISP_COMP2"])
def test_unknown_formats_are_refused_by_name(name):
    with pytest.raises(IspError, match=f"unknown format '{name}'"):
        Layout.parse(name)


def test_a_contiguous_mosaic_is_not_copied():
    frame = Frame.from_array(MOSAIC, "SRGGB10", black=12.5)
    assert frame.pixels is MOSAIC
    assert (frame.size, frame.black, frame.white) == ((7, 5), (12.5,) * 4, (1023,) * 4)


@pytest.mark.parametrize(
    "pixels",
    [
        MOSAIC.astype(np.int64),
        MOSAIC.astype(">u2"),
        MOSAIC.tolist(),
        np.asfortranarray(MOSAIC),
        MOSAIC.repeat(2, axis=1)[:, ::2],
        np.frombuffer(b"\0" + MOSAIC.tobytes(), np.uint16, offset=1).reshape(5, 7),
    ],
)
def test_any_integer_array_is_made_ready_for_the_kernels(pixels):
    stored = Frame.from_array(pixels, "SRGGB10", black=0).pixels
    assert stored.dtype == np.uint16 and stored.flags.c_contiguous and stored.flags.aligned
    np.testing.assert_array_equal(stored, MOSAIC)


@pytest.mark.parametrize(
    "dtype, white, bits", [("u1", None, 8), ("u2", None, 16), ("u2", 15520, 14), ("u2", 255, 8)]
)
def test_a_bare_order_takes_its_depth_from_the_dtype_or_the_white_level(dtype, white, bits):
    frame = Frame.from_array(np.zeros((2, 2), dtype), "rggb", black=0, white=white)
    assert (frame.layout.bits, frame.pixels.dtype) == (bits, dtype)


@pytest.mark.parametrize("stride", [4, 5, 32])
def test_rows_of_bytes_are_little_endian_samples(stride):
    rows = np.full((2, stride), 255, np.uint8)
    rows[:, :4] = [1, 2, 3, 0]
    frame = Frame.from_array(rows, "SRGGB10", size="2x2", black=0)
    assert frame.pixels[:, :2].tolist() == [[513, 3]] * 2


def test_packed_rows_keep_their_padding():
    rows = np.zeros((2, 32), np.uint8)
    frame = Frame.from_array(rows, "SBGGR10_CSI2P", size=(6, 2), black=64)
    assert frame.pixels is rows and frame.size == (6, 2)


def test_arguments_override_the_sensor():
    frame = Frame.from_array(MOSAIC, "SRGGB12", Sensor("s", 64, 4000), black=[0, 1, 2, 3])
    assert (frame.black, frame.black_source) == ((0, 1, 2, 3), "argument")
    assert (frame.white, frame.white_source) == ((4000,) * 4, "sensor")


def test_an_edited_sensor_file_is_noticed(tmp_path):
    for black in (10, 20):
        (tmp_path / "s.json").write_text(f'{{"black_level": {black}}}')
        assert Frame.from_array(MOSAIC, "RGGB", tmp_path / "s.json").black[0] == black


def test_linear_rgb_of_bytes_and_of_floats():
    frame = Frame.from_array(np.full((2, 2, 3), 200, np.uint8))
    assert (frame.pixels.dtype, frame.pixels.max(), frame.black[0], frame.white[0]) == (
        np.uint16,
        200,
        0,
        255,
    )
    frame = Frame.from_array(np.tile([0, 0.2, 1], (2, 2, 1)), sensor=Sensor("s", 2048, 15305))
    assert (frame.pixels[0, 0].tolist(), frame.black[0], frame.white[0]) == ([0, 13107, 65535], 0, 65535)


def test_check_peak():
    frame = Frame.from_array(MOSAIC, "SRGGB10", black=0, white=900)
    frame.check_peak(1023)
    with pytest.raises(IspError, match="1024, but SRGGB10 ends at 1023"):
        frame.check_peak(1024)


@pytest.mark.parametrize(
    "pixels, options, cause",
    [
        (MOSAIC, {"black": None}, "--black.*--sensor"),
        (MOSAIC, {"black": 4096}, "not below the white level 1023"),
        (MOSAIC, {"white": 4095}, "above 1023"),
        (MOSAIC, {"format": None}, "no Bayer format"),
        (MOSAIC, {"size": (8, 5)}, "8x5.*7x5"),
        (MOSAIC, {"size": "7"}, "WxH"),
        (MOSAIC, {"format": "SRGGB10_CSI2P", "size": (4, 5)}, "uint8 rows"),
        (MOSAIC.astype(np.uint8), {}, "without a size"),
        (MOSAIC.astype(np.uint8), {"size": (7, 5)}, "at least 14 bytes, but there are 5 of 7"),
        (MOSAIC[:1], {}, "too small"),
        (MOSAIC / 2, {}, "integer codes"),
        (MOSAIC.astype(int) - 1, {}, "smallest value is -1"),
        (MOSAIC.astype(int) + 65536, {}, "largest value is 66556"),
        (np.broadcast_to(np.uint16(0), (20000, 20000)), {}, "250 megapixels"),
        (np.zeros((2, 2, 4)), {}, "shape"),
        (np.full((2, 2, 3), np.nan), {"format": None}, "NaN"),
        (np.full((2, 2, 3), 255.0), {"format": None}, "0..1"),
    ],
)
def test_refusals(pixels, options, cause):
    with pytest.raises(IspError, match=f"^array: .*{cause}"):
        Frame.from_array(pixels, **{"format": "SRGGB10", "black": 0} | options)


@given(
    arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, max_dims=3, min_side=0)),
    st.sampled_from([None, "RGGB", "SRGGB8", "SRGGB12", "SRGGB10_CSI2P"]),
    st.none() | st.tuples(st.integers(0, 5), st.integers(0, 5)),
)
def test_any_array_is_refused_or_holds_every_row(pixels, format, size):
    try:
        frame = Frame.from_array(pixels, format, size=size, black=0)
    except IspError:
        return
    assert len(frame.pixels) == frame.size[1]
    assert frame.pixels[0].nbytes >= frame.layout.row_bytes(frame.size[0])
