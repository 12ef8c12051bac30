"""V4L2's codes, 14-bit packing and big-endian samples, through every way in."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isp
from isp.layout import Layout
from isp.sources.inputs import expand
from isp.sources.recording import RecordingWriter
from isp.stages.unpack import samples_of

VIDEODEV2 = Path("/usr/include/linux/videodev2.h")


def noise(bits, shape=(48, 64)):
    return np.random.default_rng(bits).integers(0, 2**bits, shape, np.uint16)


def pack14(samples):
    """Four high bytes, then the four low 6 bits as one little-endian run of bits."""
    groups = np.pad(samples, ((0, 0), (0, -samples.shape[1] % 4))).reshape(len(samples), -1, 4)
    low_bits = (groups[..., None] >> np.arange(6) & 1).reshape(*groups.shape[:2], 24)
    low = np.packbits(low_bits, axis=-1, bitorder="little")
    return np.dstack([groups >> 6, low]).astype(np.uint8).reshape(len(samples), -1)


@pytest.mark.skipif(not VIDEODEV2.exists(), reason="no Linux headers")
def test_every_plain_and_packed_bayer_code_of_the_kernel_is_known():
    defined = re.findall(r"V4L2_PIX_FMT_(S[RGB]{4}\d+P?)\s+v4l2_fourcc\((.*?)\)", VIDEODEV2.read_text())
    assert len(defined) >= 32
    for name, letters in defined:
        assert Layout.parse("".join(re.findall("'(.)'", letters)), bare_bits=8) == Layout.parse(name)


def test_the_case_of_a_v4l2_code_matters():
    names = [Layout.parse(code).name for code in ("pGAA", "pgAA", "PC1G", "PC1g")]
    assert names == ["SGBRG10_CSI2P", "SGRBG10_CSI2P", "GRBG_PISP_COMP1", "GBRG_PISP_COMP1"]
    with pytest.raises(isp.IspError, match="exact case"):
        Layout.parse("PGAA")


def test_14_bit_packing_follows_the_kernels_table():
    rows = np.array([[0x80, 0x01, 0x00, 0xFF, 0b10_000001, 0b0011_0100, 0b111111_10]] * 2, np.uint8)
    frame = isp.Frame.from_array(rows, "pREE", size="4x2", black=0)
    assert samples_of(frame)[0].tolist() == [8192 + 1, 64 + 0b0100_10, 0b10_0011, 16383]


@given(st.integers(2, 41), st.integers(2, 5), st.integers(0, 9))
def test_14_bit_packing_of_any_width_and_stride(width, height, padding):
    samples = noise(14, (height, width))
    rows = np.pad(pack14(samples), ((0, 0), (0, padding)), constant_values=255)
    frame = isp.Frame.from_array(rows, "SGRBG14_CSI2P", size=(width, height), black=0)
    np.testing.assert_array_equal(samples_of(frame), samples)


@pytest.mark.parametrize("backend", ["auto", "numba"])
def test_a_packed_14_bit_frame_gives_the_picture_of_its_samples(backend):
    pipeline = isp.Pipeline(backend=backend)
    packed = isp.Frame.from_array(pack14(noise(14)), "SRGGB14_CSI2P", size="64x48", black=600)
    plain = isp.Frame.from_array(noise(14), "SRGGB14", black=600)
    np.testing.assert_array_equal(pipeline.process(packed).image, pipeline.process(plain).image)


@pytest.mark.parametrize(
    "format, bits, encode",
    [
        ("RG10", 10, lambda samples: samples.astype("<u2")),
        ("BA81", 8, lambda samples: samples.astype(np.uint8)),
        ("pREE", 14, pack14),
        ("SRGGB14_CSI2P", 14, pack14),
        ("SRGGB10_BE", 10, lambda samples: samples.astype(">u2")),
        ("BYR2_BE", 16, lambda samples: samples.astype(">u2")),
        ("rggb_be", 16, lambda samples: samples.astype(">u2")),
    ],
)
def test_dumps_arrays_datasets_and_recordings_agree(tmp_path, format, bits, encode):
    rows = encode(noise(bits)).view(np.uint8)
    rows.tofile(tmp_path / "a.raw")
    np.save(tmp_path / "a.npy", rows)
    (tmp_path / "sensors").mkdir()
    isp.Sensor("s", 0).save(tmp_path / "sensors/s.json")
    (tmp_path / "frames.csv").write_text(f"file,sensor,size,format\na.raw,s,64x48,{format}\n")
    frames = [isp.read(tmp_path / name, size="64x48", format=format, black=0) for name in ("a.raw", "a.npy")]
    with RecordingWriter(tmp_path / "a.isprec") as writer:
        writer.write(frames[0])
    for frame in *frames, expand(tmp_path)[0].read(), isp.read(tmp_path / "a.isprec"):
        np.testing.assert_array_equal(samples_of(frame), noise(bits))


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "<i2"])
def test_be_describes_an_arrays_memory_whatever_its_type_says(dtype):
    words = noise(12).astype(">u2").view(dtype)
    frame = isp.Frame.from_array(words, "SRGGB12_BE", black=0)
    assert (frame.layout.name, frame.stated_layout.name) == ("SRGGB12", "SRGGB12_BE")
    np.testing.assert_array_equal(frame.pixels, noise(12))


@pytest.mark.parametrize("format", ["SRGGB8_BE", "SRGGB10_CSI2P_BE", "RGGB_PISP_COMP1_BE"])
def test_bytes_have_no_byte_order(format):
    with pytest.raises(isp.IspError, match="Leave _BE out"):
        Layout.parse(format)


@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("dtype, wrong, right", [(">u2", "", "_BE"), ("<u2", "_BE", "")])
def test_the_wrong_byte_order_is_named_with_the_format_that_fits(tmp_path, bits, dtype, wrong, right):
    noise(bits).astype(dtype).tofile(tmp_path / "a.raw")
    message = rf"byte order.*Give --format SGBRG{bits}{right}\.$"
    with pytest.raises(isp.IspError, match=message):
        isp.read(tmp_path / "a.raw", size="64x48", format=f"SGBRG{bits}{wrong}", black=0)
    words = np.fromfile(tmp_path / "a.raw", np.uint16).reshape(48, 64)
    with pytest.raises(isp.IspError, match=message):
        isp.Pipeline().process(isp.Frame.from_array(words, f"SGBRG{bits}{wrong}", black=0))


def test_deeper_samples_are_not_blamed_on_the_byte_order(tmp_path):
    noise(12).astype(">u2").tofile(tmp_path / "a.raw")
    with pytest.raises(isp.IspError, match=r"Give --format SRGGB12_BE \(16"):
        isp.read(tmp_path / "a.raw", size="64x48", format="SRGGB10_BE", black=0)
