import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from isp.errors import IspError
from isp.io.images import encode_png, read_mask, write_image
from isp.sensor.description import SRGB, Sensor
from isp.sources import read
from tests.raw_files import png

DEEP = np.random.default_rng(0).integers(0, 65536, (24, 40, 3), np.uint16)
SHALLOW = (DEEP >> 8).astype(np.uint8)
LINEAR = {0: 0, 10: 199, 128: 14146, 255: 65535}  # from the sRGB curve
D50 = 0.9642, 1, 0.8249
P3_PRIMARIES = (0.5151, 0.2412, -0.001), (0.292, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)
P3_TO_SRGB = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])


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


# EXIF's orientations, as what turns the stored pixels upright.
TURNS = {
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: np.rot90,
}


def turned(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


def linear(photograph, white=255):
    coded = np.asarray(photograph) / white
    return np.rint(65535 * np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4))


@pytest.mark.parametrize("orientation", TURNS)
@pytest.mark.parametrize("suffix", [".JPG", ".png", ".tif", ".webp"])
def test_a_photograph_is_turned_upright(tmp_path, suffix, orientation):
    Image.fromarray(SHALLOW).save(tmp_path / f"plain{suffix}")
    Image.fromarray(SHALLOW).save(tmp_path / f"turned{suffix}", exif=turned(orientation))
    expected = TURNS[orientation](linear(Image.open(tmp_path / f"plain{suffix}")))
    np.testing.assert_array_equal(read(tmp_path / f"turned{suffix}").pixels, expected)


@pytest.mark.parametrize("orientation", TURNS)
def test_a_16_bit_tiff_and_a_mask_are_turned_upright(tmp_path, orientation):
    tifffile.imwrite(tmp_path / "a.tif", DEEP, extratags=[(274, "H", 1, orientation)])
    np.testing.assert_array_equal(read(tmp_path / "a.tif").pixels, TURNS[orientation](DEEP))
    Image.fromarray(SHALLOW[..., 0]).save(tmp_path / "a.png", exif=turned(orientation))
    np.testing.assert_array_equal(read_mask(tmp_path / "a.png"), TURNS[orientation](SHALLOW[..., 0]))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_alpha_does_not_darken(tmp_path, suffix):
    Image.fromarray(np.dstack([SHALLOW, SHALLOW[..., 0]])).save(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(read(tmp_path / f"a{suffix}").pixels, linear(SHALLOW))


def test_tiffs_with_tiles_or_deep_alpha(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", SHALLOW, tile=(16, 16))
    np.testing.assert_array_equal(read(tmp_path / "a.tif").pixels, linear(SHALLOW))
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([DEEP, DEEP[..., 0]]), extrasamples=["unassalpha"])
    np.testing.assert_array_equal(read(tmp_path / "a.tif").pixels, DEEP)


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_becomes_rgb(tmp_path, suffix):
    Image.new("CMYK", (16, 16), (0, 127, 255, 0)).save(tmp_path / f"a{suffix}")
    np.testing.assert_allclose(read(tmp_path / f"a{suffix}").pixels[8, 8], [65535, LINEAR[128], 0], atol=600)


@pytest.mark.parametrize(
    "pixels, photometric", [(np.dstack([DEEP, DEEP[..., 0]]), "separated"), (DEEP[..., 0], "miniswhite")]
)
def test_a_16_bit_tiff_of_inks_is_refused(tmp_path, pixels, photometric):
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric=photometric)
    with pytest.raises(IspError, match="CMYK or inverted"):
        read(tmp_path / "a.tif", "srgb")


def test_16_bit_grey_is_a_photograph_only_when_told(tmp_path):
    Image.fromarray(DEEP[..., 0]).save(tmp_path / "a.png")
    np.testing.assert_array_equal(
        read(tmp_path / "a.png", "srgb").pixels[..., 2], linear(DEEP[..., 0], 65535)
    )
    with pytest.raises(IspError, match="--sensor srgb"):
        read(tmp_path / "a.png")


def test_a_grey_jpeg_is_never_a_mosaic(tmp_path):
    Image.fromarray(SHALLOW[..., 0]).save(tmp_path / "a.jpg")
    assert read(tmp_path / "a.jpg", format="SRGGB10").sensor == SRGB


def icc_profile(primaries, gamma):
    """The least that ICC.1 asks of a display's profile. `primaries` has the XYZ of R, G and B under D50."""
    xyzs = (
        b"XYZ \0\0\0\0" + np.rint(np.multiply(xyz, 65536)).astype(">i4").tobytes()
        for xyz in (*primaries, D50)
    )
    tags = dict(zip((b"rXYZ", b"gXYZ", b"bXYZ", b"wtpt"), xyzs, strict=True))
    tags |= dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), struct.pack(">4s4xIH6x", b"curv", 1, int(gamma * 256)))
    start = 132 + 12 * len(tags)
    table = b"".join(struct.pack(">4sII", name, start + 20 * i, 20) for i, name in enumerate(tags))
    header = struct.pack(
        ">I4xB3x12s12x4s88xI", start + 20 * len(tags), 2, b"mntrRGB XYZ ", b"acsp", len(tags)
    )
    return header + table + b"".join(tags.values())


def tiff_with_profile(path, pixels, icc):
    tifffile.imwrite(path, pixels, photometric="rgb", extratags=[(34675, 7, len(icc), icc)])
    return path


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_a_photograph_in_a_wider_space_keeps_its_colours(tmp_path, name):
    colour, icc = np.full((8, 8, 3), (90, 160, 70), np.uint8), icc_profile(P3_PRIMARIES, 2.25)
    if name == "a.tif":
        tiff_with_profile(tmp_path / name, colour * np.uint16(257), icc)
    else:
        Image.fromarray(colour).save(tmp_path / name, icc_profile=icc, quality=100)
    frame = read(tmp_path / name)
    assert (frame.sensor, frame.warnings) == (SRGB, ())
    wanted = P3_TO_SRGB @ (colour[0, 0] / 255) ** 2.25
    np.testing.assert_allclose(frame.pixels[4, 4] / 65535, wanted, atol=0.004)


def test_a_16_bit_image_that_says_it_is_srgb_is_a_photograph_at_full_depth(tmp_path):
    plain, body = png(40, 24, DEEP), b"sRGB\0"
    (tmp_path / "plain.png").write_bytes(plain)
    (tmp_path / "a.png").write_bytes(
        plain[:33] + struct.pack(">I5sI", 1, body, zlib.crc32(body)) + plain[33:]
    )
    tiff_with_profile(
        tmp_path / "a.tif", DEEP, ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    )
    for name in "a.png", "a.tif":
        assert read(tmp_path / name).sensor == SRGB
        np.testing.assert_array_equal(
            read(tmp_path / name).pixels, read(tmp_path / "plain.png", "srgb").pixels
        )
        np.testing.assert_array_equal(read(tmp_path / name, Sensor("mine", 0)).pixels, DEEP)


@pytest.mark.parametrize("icc", [icc_profile(P3_PRIMARIES, 1), bytes(128)], ids=["linear", "damaged"])
def test_a_linear_or_damaged_profile_makes_no_photograph(tmp_path, icc):
    frame = read(tiff_with_profile(tmp_path / "a.tif", DEEP, icc))
    np.testing.assert_array_equal(frame.pixels, DEEP)
    assert frame.sensor != SRGB


@pytest.mark.parametrize("as_text", [False, True])
def test_a_ppms_maximum_is_its_white(tmp_path, as_text):
    def written(pixels, maximum):
        text = " ".join(map(str, pixels.ravel())).encode() + b"\n"
        start = b"P%d 40 24 %d\n" % (3 if as_text else 6, maximum)
        (tmp_path / "a.ppm").write_bytes(start + (text if as_text else pixels.tobytes()))
        return tmp_path / "a.ppm"

    frame = read(written((DEEP >> 6).astype(">u2"), 1023))
    np.testing.assert_array_equal(frame.pixels, DEEP >> 6)
    assert (frame.white[0], frame.white_source) == (1023, "file")
    np.testing.assert_array_equal(read(written(SHALLOW >> 4, 15)).pixels, linear(SHALLOW >> 4, 15))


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


@pytest.mark.parametrize("appended, is_raw", [(b"BRCMo" + bytes(999), True), (b"", False), (b"ftyp", False)])
def test_a_pi_jpeg_says_that_its_raw_block_was_not_read(tmp_path, appended, is_raw):
    Image.new("RGB", (16, 12), "gray").save(tmp_path / "a.jpg", comment="BRCM")
    with open(tmp_path / "a.jpg", "ab") as file:
        file.write(appended)
    warnings = read(tmp_path / "a.jpg").warnings
    assert ["Only the JPEG was read" in warning for warning in warnings] == [True] * is_raw
