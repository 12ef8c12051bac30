import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from isp.errors import IspError
from isp.sensor import SRGB, Sensor
from isp.sources import read
from isp.sources.images import encode_png, write_image
from tests.raw_files import png

DEEP = np.random.default_rng(0).integers(0, 65536, (24, 40, 3), np.uint16)
SHALLOW = (DEEP >> 8).astype(np.uint8)
LINEAR = {0: 0, 10: 199, 128: 14146, 255: 65535}  # from the sRGB curve


def test_a_16_bit_png_is_linear_at_full_depth(tmp_path):
    (tmp_path / "é a.PNG").write_bytes(png(40, 24, DEEP))
    frame = read(tmp_path / "é a.PNG", Sensor("s", 100))
    np.testing.assert_array_equal(frame.pixels, DEEP)
    assert (frame.layout.packing, frame.black[0], frame.sensor.name) == ("rgb", 100, "s")


@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"compression": "zlib"}, {"tile": (16, 16)}])
def test_a_16_bit_tiff_is_linear_at_full_depth(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", DEEP, photometric="rgb", **options)
    np.testing.assert_array_equal(read(tmp_path / "a.tif").pixels, DEEP)


def test_a_planar_16_bit_tiff_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", DEEP.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    with pytest.raises(IspError, match="separate planes"):
        read(tmp_path / "a.tif")


def test_a_single_channel_is_a_mosaic_when_a_format_is_given(tmp_path):
    mosaic = DEEP[..., 0] >> 6
    (tmp_path / "a.pgm").write_bytes(b"P5 40 24 1023\n" + mosaic.astype(">u2").tobytes())
    tifffile.imwrite(tmp_path / "a.tif", mosaic)
    np.save(tmp_path / "a.npy", mosaic)
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read(path, format="SGRBG10", black=0).pixels, mosaic)
        with pytest.raises(IspError, match="--format"):
            read(path)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P"])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_photograph_is_linearised(tmp_path, mode, suffix):
    Image.fromarray(np.array([[*LINEAR]] * 2, np.uint8)).convert(mode).save(tmp_path / f"a{suffix}")
    frame = read(tmp_path / f"a{suffix}")
    assert frame.sensor == SRGB
    assert frame.pixels[0].tolist() == [[code] * 3 for code in LINEAR.values()]


def test_a_16_bit_photograph_is_marked_by_its_sensor(tmp_path):
    (tmp_path / "a.png").write_bytes(png(2, 2, np.full((2, 2, 3), 128 * 257)))
    assert read(tmp_path / "a.png", "srgb").pixels.max() == LINEAR[128]


def test_a_photograph_says_that_it_ignores_a_sensor(tmp_path):
    Image.fromarray(SHALLOW).save(tmp_path / "a.jpg")
    frame = read(tmp_path / "a.jpg", Sensor("s", 64, 1023))
    assert frame.sensor == SRGB and "not used" in frame.warnings[0]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_a_photograph_is_turned_upright(tmp_path, suffix):
    pixels = np.zeros((32, 64, 3), np.uint8)
    pixels[:16, :16, 0] = 255
    exif = Image.Exif()
    exif[274] = 6  # the stored top left is shown at the top right
    Image.fromarray(pixels).save(tmp_path / f"a{suffix}", exif=exif)
    frame = read(tmp_path / f"a{suffix}")
    assert frame.size == (32, 64)
    np.testing.assert_allclose(frame.pixels[4, -4], [65535, 0, 0], atol=2000)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".ppm", ".bmp", ".webp"])
@pytest.mark.parametrize("share", [0.002, 0.7])
def test_a_truncated_image_gets_one_line_and_no_other_output(tmp_path, capfd, suffix, share):
    path = tmp_path / f"a{suffix}"
    Image.fromarray(SHALLOW).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size) + 1])
    with pytest.raises(IspError, match="truncated"):
        read(path)
    assert capfd.readouterr() == ("", "")


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    (tmp_path / "a.png").write_bytes(png(20000, 20000, []))
    with pytest.raises(IspError, match="20000x20000 is over the limit"):
        read(tmp_path / "a.png")


def test_written_images_read_back_elsewhere(tmp_path):
    write_image(tmp_path / "é.TIFF", DEEP)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "é.TIFF"), DEEP)
    np.testing.assert_array_equal(Image.open(io.BytesIO(encode_png(SHALLOW[::-1]))), SHALLOW[::-1])
    write_image(tmp_path / "a.jpg", np.full((8, 8, 3), [200 * 257, 100 * 257, 0], np.uint16))
    with Image.open(tmp_path / "a.jpg") as image:
        np.testing.assert_allclose(image.getpixel((4, 4)), [200, 100, 0], atol=2)


def test_an_unknown_output_type_writes_nothing(tmp_path):
    with pytest.raises(IspError, match=r"a\.gif: .*\.png"):
        write_image(tmp_path / "a.gif", SHALLOW)
    assert not list(tmp_path.iterdir())
