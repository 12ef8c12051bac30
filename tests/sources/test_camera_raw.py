import struct

import numpy as np
import pytest
import rawpy
import tifffile

from isp.errors import IspError
from isp.sensor.description import Sensor
from isp.sources import read
from isp.sources.inputs import expand
from tests.raw_files import DAYLIGHT, NOISE, SITES, upright, write_dng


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
    pixels = NOISE[: shape[0], : shape[1]]
    colours = np.tile([[0, 1], [1, 2]], (24, 32))[: shape[0], : shape[1]]
    frame = read(write_dng(tmp_path / "a.dng", pixels, orientation=orientation))
    np.testing.assert_array_equal(frame.pixels, upright(pixels, orientation))
    assert frame.layout.order == "".join(
        "RGB"[colour] for colour in upright(colours, orientation)[:2, :2].astype(int).ravel()
    )


def test_arguments_override_the_sensor_and_the_sensor_the_file(tmp_path):
    frame = read(write_dng(tmp_path / "a.dng"), Sensor("mine", 10, 400, d65_white=[1, 1, 1]), black=0)
    assert (frame.black[0], frame.white[0], frame.sensor.d65_white) == (0, 400, (1, 1, 1))
    assert (frame.black_source, frame.white_source) == ("argument", "sensor")
    assert frame.sensor.ccm is not None


def test_daylight_is_not_taken_from_a_pi_or_without_a_matrix(tmp_path):
    for make in "Raspberry Pi", "libcamera":
        assert read(write_dng(tmp_path / "a.dng", make=make)).sensor.d65_white is None
    sensor = read(write_dng(tmp_path / "b.dng", matrix=False)).sensor
    assert (sensor.ccm, sensor.d65_white) == (None, None)


def test_a_monochrome_sensor_is_refused(tmp_path):
    path = write_dng(tmp_path / "a.dng", photometric=1, matrix=False)
    with tifffile.TiffFile(path, mode="r+b") as file:
        file.pages[0].tags["PhotometricInterpretation"].overwrite(34892)
    with pytest.raises(IspError, match=r"not a Bayer mosaic.*monochrome"):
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


def test_a_makers_raw_has_the_matrix_that_libraw_renders_it_with(data):
    path = data / "raw/kodak_dc50.KDC"
    frame = read(path)
    linear = {"gamma": (1, 1), "no_auto_bright": True, "output_bps": 16, "half_size": True}
    with rawpy.imread(str(path)) as raw:
        np.testing.assert_array_equal(frame.pixels, raw.raw_image_visible)
        camera, srgb = raw.postprocess(output_color=rawpy.ColorSpace.raw, **linear), raw.postprocess(**linear)
    ours = (camera @ np.transpose(frame.sensor.ccm)).clip(0, 65535)
    assert np.abs(ours - srgb).max() < 65535 / 1000 < np.abs(camera - ours).mean()


def write_panasonic(path, samples):
    """An uncompressed RAW: a TIFF with Panasonic's mark and tags, and 12 bits at the top of 16."""
    height, width = samples.shape
    shorts = {2: width, 3: height, 9: 1, 10: 12, 11: 34828}  # the size, RGGB, the bits and the encoding
    entries = [struct.pack("<HHI4s", 1, 7, 4, b"0210")]
    entries += [struct.pack("<HHII", tag, 3, 1, value) for tag, value in shorts.items()]
    entries += [struct.pack("<HHII", *e) for e in ((271, 2, 10, 200), (272, 2, 9, 220), (273, 4, 1, 512))]
    head = b"IIU\0" + struct.pack("<IH", 8, len(entries)) + b"".join(entries)
    head = head.ljust(200, b"\0") + b"Panasonic".ljust(20, b"\0") + b"DMC-FZ50"
    path.write_bytes(head.ljust(512, b"\0") + (samples << 4).astype("<u2").tobytes())
    return path


@pytest.mark.parametrize("options", [{}, {"size": "16x4", "format": "SRGGB16"}])
@pytest.mark.parametrize("write", [write_panasonic, write_dng])
def test_a_cameras_file_named_raw_describes_itself(tmp_path, write, options):
    path = write(tmp_path / "P1000001.RAW", NOISE)
    (item,) = expand(path, **options)
    frame = item.read()
    np.testing.assert_array_equal(frame.pixels, NOISE)
    assert frame.sensor.ccm is not None


@pytest.mark.parametrize("start", [b"", b"II*\0", b"IIU\0"])
def test_a_dump_is_not_guessed_from_a_length_that_libraw_lists(tmp_path, start):
    (tmp_path / "a.raw").write_bytes(start.ljust(1024 * 768, b"\0"))
    with pytest.raises(IspError, match="needs --size"):
        read(tmp_path / "a.raw")
    assert read(tmp_path / "a.raw", size="768x512", format="SRGGB16", black=0).size == (768, 512)
