import numpy as np
import pytest

from isp.errors import IspError
from isp.sources import read
from isp.sources.inputs import expand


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
