import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from isp.errors import IspError
from isp.sensor import Sensor
from isp.sources import read
from tests.raw_files import DAYLIGHT, NOISE, SITES, write_dng


@pytest.mark.parametrize("order", SITES)
def test_a_dng_describes_itself(tmp_path, order):
    frame = read(write_dng(tmp_path / "é shot.DNG", order=order))
    np.testing.assert_array_equal(frame.pixels, NOISE)
    assert (frame.layout.name, frame.black, frame.white) == (f"S{order}10", (60, 61, 62, 63), (1023,) * 4)
    assert (frame.black_source, frame.warnings) == ("file", ())
    np.testing.assert_allclose(frame.sensor.ccm, np.eye(3), atol=2e-3)
    np.testing.assert_allclose(frame.sensor.d65_white, DAYLIGHT, atol=2e-3)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("shape", [(48, 64), (47, 63)])
def test_a_turned_dng_is_upright_and_red_stays_red(tmp_path, orientation, shape):
    def upright(pixels):
        image = Image.fromarray(pixels.astype(np.int32))
        image.getexif()[274] = orientation
        return np.asarray(ImageOps.exif_transpose(image))

    pixels = NOISE[: shape[0], : shape[1]]
    colours = np.tile([[0, 1], [1, 2]], (24, 32))[: shape[0], : shape[1]]
    frame = read(write_dng(tmp_path / "a.dng", pixels, orientation=orientation))
    np.testing.assert_array_equal(frame.pixels, upright(pixels))
    assert frame.layout.order == "".join("RGB"[colour] for colour in upright(colours)[:2, :2].ravel())


def test_arguments_override_the_sensor_and_the_sensor_the_file(tmp_path):
    frame = read(write_dng(tmp_path / "a.dng"), Sensor("mine", 10, 400, d65_white=[1, 1, 1]), black=0)
    assert (frame.black[0], frame.white[0], frame.sensor.d65_white) == (0, 400, (1, 1, 1))
    assert (frame.black_source, frame.white_source) == ("argument", "sensor")
    assert frame.sensor.ccm is not None


def test_daylight_is_not_taken_from_a_pi_or_without_a_matrix(tmp_path):
    assert read(write_dng(tmp_path / "a.dng", make="Raspberry Pi")).sensor.d65_white is None
    sensor = read(write_dng(tmp_path / "b.dng", matrix=False)).sensor
    assert (sensor.ccm, sensor.d65_white) == (None, None)


@pytest.mark.parametrize("pixels, cause", [(np.dstack([NOISE] * 3), "demosaiced"), (NOISE, "monochrome")])
def test_other_sensors_are_refused(tmp_path, pixels, cause):
    path = write_dng(tmp_path / "a.dng", pixels, photometric="rgb" if pixels.ndim == 3 else 1, matrix=False)
    with tifffile.TiffFile(path, mode="r+b") as file:
        file.pages[0].tags["PhotometricInterpretation"].overwrite(34892)
    with pytest.raises(IspError, match=f"not a Bayer mosaic.*{cause}"):
        read(path)


def test_a_misnamed_dump_is_not_guessed_at(tmp_path):
    (tmp_path / "a.dng").write_bytes(bytes(1024 * 768))
    with pytest.raises(IspError, match="not a DNG"):
        read(tmp_path / "a.dng")


@pytest.mark.parametrize(
    "name, format, black, white",
    [
        ("canon_550d_magiclantern_colorchart", "SRGGB14", 2056, 15000),
        ("pi_imx296_picamera2_dark", "SBGGR10", 60, 1023),
        ("pi_imx296_rpicam-still_checker", "SBGGR10", 60, 1023),
    ],
)
def test_real_files_whole_and_truncated(data, tmp_path, capfd, name, format, black, white):
    path = data / "raw" / f"{name}.dng"
    frame = read(path)
    assert (frame.layout.name, frame.black[0], frame.white[0], frame.warnings) == (format, black, white, ())
    assert (frame.sensor.d65_white is None) == name.startswith("pi")
    for share in (0.0001, 0.5, 0.9):
        (tmp_path / "cut.dng").write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
        with pytest.raises(IspError, match="truncated"):
            read(tmp_path / "cut.dng")
    assert capfd.readouterr() == ("", "")


def test_a_raw_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("isp.layout.MAX_PIXELS", NOISE.size - 1)
    with pytest.raises(IspError, match="64x48 is over the limit"):
        read(write_dng(tmp_path / "a.dng"))


def test_pixels_are_owned_and_outlive_the_file(tmp_path):
    frame = read(write_dng(tmp_path / "a.dng"))
    read(write_dng(tmp_path / "a.dng", NOISE // 2))
    assert frame.pixels.flags.owndata
    np.testing.assert_array_equal(frame.pixels, NOISE)


def test_a_format_overrides_the_order_and_blacks_stay_at_their_sites(tmp_path):
    frame = read(write_dng(tmp_path / "a.dng", order="GRBG"), format="SRGGB10")
    np.testing.assert_array_equal(frame.pixels, NOISE)
    assert (frame.layout.name, frame.black) == ("SRGGB10", (61, 60, 63, 62))
    assert "GRBG, but it was read as RGGB" in frame.warnings[0]
    assert read(tmp_path / "a.dng", format="BA10").warnings == ()


def test_a_format_with_a_size_is_meant_for_the_dumps_of_a_batch(tmp_path):
    frame = read(write_dng(tmp_path / "a.dng", order="GRBG"), size="64x48", format="SRGGB10")
    assert frame.layout.order == "GRBG" and "leave out --size" in frame.warnings[0]
