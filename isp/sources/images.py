"""Image files, in and out.

Pillow reads headers, masks and 8-bit formats. OpenCV decodes the formats that may be deeper, because
Pillow silently cuts 16-bit RGB to 8 bits.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from isp.errors import IspError
from isp.files import PathLike, write_bytes
from isp.frame import check_size
from isp.sources.guards import blame, file_bytes, quiet_decoder

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = frozenset({".png", ".tif", ".tiff", ".pgm", ".ppm", ".pnm", ".jpg", ".jpeg", ".bmp", ".webp"})
OUTPUT_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")

_DEEP_FORMATS = ("PNG", "TIFF", "PPM")
_BITS_PER_SAMPLE, _PLANAR_CONFIGURATION = 258, 284  # TIFF tags
_DAMAGED = "the image is truncated or damaged. Copy or export it again."


def decode(path: Path) -> np.ndarray:
    """(H, W) or (H, W, 3) RGB at the file's own depth, without alpha, turned upright by EXIF."""
    with _open(path) as image:
        if image.format not in _DEEP_FORMATS:
            from PIL import ImageOps

            return np.array(ImageOps.exif_transpose(image).convert("L" if image.mode == "L" else "RGB"))

        # OpenCV would return these scrambled, without a word.
        tags = getattr(image, "tag_v2", {})
        if (
            tags.get(_PLANAR_CONFIGURATION) == 2
            and image.mode.startswith("RGB")
            and 16 in tags[_BITS_PER_SAMPLE]
        ):
            raise IspError("a 16-bit TIFF with separate planes. Save it with interleaved channels.")

        import cv2

        pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
        if pixels is None:
            raise IspError(_DAMAGED)
        return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def read_mask(path: Path) -> np.ndarray:
    """uint8 (H, W): the grey levels of an image, or its indices if it has a palette."""
    with blame(path):
        file_bytes(path)
        with _open(path) as image:
            if image.mode not in ("1", "L", "P"):
                raise IspError(f"a mask in mode {image.mode}. Save it as an 8-bit grey or palette PNG.")
            return np.asarray(image).astype(np.uint8)


def linearise(photograph: np.ndarray) -> np.ndarray:
    """uint8 or uint16 sRGB, grey or colour, to linear uint16 (H, W, 3)."""
    linear = _linear_codes(np.iinfo(photograph.dtype).max)[photograph]
    return linear if linear.ndim == 3 else np.dstack([linear] * 3)


def to_display(linear: np.ndarray) -> np.ndarray:
    """Linear values from 0 to 1 to uint8 sRGB, for pictures that are only looked at."""
    curve = _linear_codes(255).astype(np.int32)
    nearest = np.searchsorted((curve[1:] + curve[:-1]) / 2, np.arange(65536)).astype(np.uint8)
    return nearest[(np.clip(linear, 0, 1) * 65535).astype(np.uint16)]


def write_image(path: PathLike, rgb: np.ndarray) -> None:
    """Write uint8 or uint16 RGB as PNG, JPEG or TIFF, by extension. A JPEG is rounded to 8 bits."""
    with blame(path):
        write_bytes(path, _encode(rgb, Path(path).suffix.lower()))


def encode_png(rgb: np.ndarray) -> bytes:
    """uint8 or uint16 RGB as the bytes of a PNG file."""
    return _encode(rgb, ".png")


def _encode(rgb: np.ndarray, suffix: str) -> bytes:
    import cv2

    if suffix not in OUTPUT_SUFFIXES:
        raise IspError(f"cannot write this type of image. End the name in {', '.join(OUTPUT_SUFFIXES)}.")
    if rgb.dtype not in (np.uint8, np.uint16) or rgb.shape[2:] != (3,) or not rgb.size:
        raise IspError(f"cannot write {rgb.dtype} {rgb.shape}. Give uint8 or uint16 (H, W, 3).")
    if suffix in (".jpg", ".jpeg") and rgb.dtype == np.uint16:
        rgb = cv2.convertScaleAbs(rgb, alpha=1 / 257)
    # OpenCV's default for TIFF, LZW, is slow and not every reader has it.
    options = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if suffix in (".tif", ".tiff") else []
    with quiet_decoder():
        done, encoded = cv2.imencode(suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)
    if not done:
        raise IspError(f"{rgb.shape[1]}x{rgb.shape[0]} is too large for {suffix}. Write a TIFF.")
    return encoded.tobytes()


@contextmanager
def _open(path: Path) -> Iterator["Image"]:
    """Read the header and check the size. Whatever then fails in decoding is blamed on the file."""
    from PIL import Image, UnidentifiedImageError

    with open(path, "rb") as file, quiet_decoder():
        # Pillow's own limit is lower than ours.
        pillow_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            image = Image.open(file, formats=("PNG", "JPEG", "PPM", "BMP", "TIFF", "WEBP"))
            check_size(*image.size)
            yield image
        except UnidentifiedImageError:
            raise IspError(
                "the image is truncated or of an unknown type. Save it as an 8- or 16-bit PNG or TIFF."
            ) from None
        except (IspError, MemoryError):
            raise
        except Exception:  # The codecs share no error class.
            raise IspError(_DAMAGED) from None
        finally:
            Image.MAX_IMAGE_PIXELS = pillow_limit


@cache
def _linear_codes(full_scale: int) -> np.ndarray:
    """The sRGB decoding curve of IEC 61966-2-1, for every code."""
    encoded = np.arange(full_scale + 1) / full_scale
    linear = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    return np.rint(linear * 65535).astype(np.uint16)
