"""Reading and writing image files.

Pillow reads headers, masks and 8-bit formats. OpenCV decodes what may be deeper, because Pillow silently
cuts 16-bit RGB to 8 bits.
"""

import os
import re
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from isp.errors import IspError, blame
from isp.io.files import PathLike, file_bytes, write_bytes
from isp.io.outputs import OUTPUT_SUFFIXES, png_text_chunk, tagged
from isp.io.profiles import Profile, read_profile
from isp.layout import Size, check_size

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = frozenset({".png", ".tif", ".tiff", ".pgm", ".ppm", ".pnm", ".jpg", ".jpeg", ".bmp", ".webp"})

_BITS_PER_SAMPLE, _PHOTOMETRIC, _PLANAR_CONFIGURATION = 258, 262, 284  # TIFF tags
_BLACK_IS_ZERO, _RGB, _SEPARATE = 1, 2, 2  # and their values
_OPENCV_NO_MEMORY = -4
_PNG_STORED = 16, 0, 19, 8  # OpenCV's options for no compression and no filter; older ones ignore the second
# The JPEG's end, any padding, and the block's mark.
_RAW_BLOCK = re.compile(rb"\xff\xd9\0*+.{0,8}BRCM", re.DOTALL)
_DAMAGED = "the image is truncated or damaged. Copy or export it again."

_STDERR_LOCK = threading.RLock()
_PNG_HEADER_BYTES = 33  # the signature and IHDR


class Decoded(NamedTuple):
    """An image's pixels, and what its file says about them."""

    pixels: np.ndarray  # (H, W) or (H, W, 3) RGB at the file's own depth, without alpha, upright
    maximum: int | None = None  # a PPM's own white, where it is not the largest code
    is_lossy: bool = False
    profile: Profile | None = None  # of RGB pixels, where the file declares their colour space
    has_raw_block: bool = False  # as `raspistill --raw` appends to a JPEG


def load(path: Path) -> Decoded:
    """Decode an image file at its own depth, turned upright."""
    with _open(path) as image:
        is_deep_tiff = max(getattr(image, "tag_v2", {}).get(_BITS_PER_SAMPLE, [1])) > 8
        if is_deep_tiff:
            _check_deep_tiff(image)
        if is_deep_tiff or image.format in ("PNG", "PPM"):
            return Decoded(_decode_deep(path), _ppm_maximum(image), profile=_profile(image))
        upright = _upright(image).convert("L" if image.mode == "L" else "RGB")
        is_lossy, is_jpeg = image.format not in ("TIFF", "BMP"), image.format in ("JPEG", "MPO")
        has_raw_block = is_jpeg and bool(_RAW_BLOCK.search(path.read_bytes()))
        return Decoded(np.asarray(upright), None, is_lossy, _profile(image), has_raw_block)


def read_mask(path: Path) -> np.ndarray:
    """Read a mask as upright uint8 (H, W): its grey levels, or its indices if it has a palette."""
    with blame(path):
        file_bytes(path)
        with _open(path) as image:
            if image.mode not in ("1", "L", "P"):
                raise IspError(f"a mask in mode {image.mode}. Save it as an 8-bit grey or palette PNG.")
            return np.asarray(_upright(image)).astype(np.uint8)


def _profile(image: "Image") -> Profile | None:
    if image.mode not in ("RGB", "RGBA", "P"):
        return None
    icc = image.info.get("icc_profile")
    return (
        read_profile(icc) if icc and isinstance(icc, bytes) else Profile() if "srgb" in image.info else None
    )


def _upright(image: "Image") -> "Image":
    from PIL import ImageOps

    return ImageOps.exif_transpose(image)


def _check_deep_tiff(image: "Image") -> None:
    """Refuse the 16-bit TIFFs that OpenCV would silently return scrambled or inverted."""
    tags = image.tag_v2  # type: ignore[attr-defined]
    if tags.get(_PHOTOMETRIC) not in (_BLACK_IS_ZERO, _RGB):
        raise IspError("a 16-bit TIFF in CMYK or inverted grey. Save it as RGB, or with 8 bits.")
    if tags.get(_PHOTOMETRIC) == _RGB and tags.get(_PLANAR_CONFIGURATION) == _SEPARATE:
        raise IspError("a 16-bit TIFF with separate planes. Save it with interleaved channels.")


def _decode_deep(path: Path) -> np.ndarray:
    import cv2

    with _opencv_memory():
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
        if pixels is None:
            raise IspError(_DAMAGED)
        return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def _ppm_maximum(image: "Image") -> int | None:
    """Return a PPM's stated maximum if it is an unusual one. Pillow shows it only to its decoder."""
    match image.tile:  # type: ignore[attr-defined]
        case [("ppm", _, _, (_, maximum))] if maximum != 65535:
            return maximum
        case [("ppm_plain", _, _, (_, maximum))] if 255 < maximum < 65535:  # OpenCV scales lower ones
            return maximum
    return None


@contextmanager
def quiet_decoder() -> Iterator[None]:
    """Discard warnings, and what C libraries print: libpng and LibRaw have no switch for it."""
    with _STDERR_LOCK, warnings.catch_warnings(action="ignore"), open(os.devnull, "wb") as nowhere:
        stderr = os.dup(2)
        try:
            os.dup2(nowhere.fileno(), 2)
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


@contextmanager
def _opencv_memory() -> Iterator[None]:
    """Turn OpenCV's error for a failed allocation into MemoryError."""
    import cv2

    try:
        yield
    except cv2.error as error:
        if error.code == _OPENCV_NO_MEMORY:
            raise MemoryError from None
        raise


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
        except (IspError, MemoryError, ImportError):
            raise
        except Exception:  # The codecs share no error class.
            raise IspError(_DAMAGED) from None
        finally:
            Image.MAX_IMAGE_PIXELS = pillow_limit


def write_image(path: PathLike, rgb: np.ndarray) -> None:
    """Write uint8 or uint16 RGB by extension, tagged as an output. A JPEG is rounded to 8 bits."""
    suffix = Path(path).suffix.lower()
    with blame(path):
        write_bytes(path, *tagged(_encode(rgb, suffix), suffix))


def encode_png(rgb: np.ndarray, text: Mapping[str, str] | None = None, compress: bool = True) -> bytes:
    """Encode uint8 or uint16 RGB as a PNG file, with ASCII `text` by keyword before the pixels.

    Of 16-bit sensor data, compression saves only a third, and takes most of the time to write and to read.
    """
    png = _encode(rgb, ".png", () if compress else _PNG_STORED)
    chunks = (png_text_chunk(keyword, value.encode()) for keyword, value in (text or {}).items())
    return b"".join([png[:_PNG_HEADER_BYTES], *chunks, png[_PNG_HEADER_BYTES:]])


def _encode(rgb: np.ndarray, suffix: str, options: Sequence[int] = ()) -> bytes:
    import cv2

    if suffix not in OUTPUT_SUFFIXES:
        raise IspError(f"cannot write this type of image. End the name in {', '.join(OUTPUT_SUFFIXES)}.")
    if rgb.dtype not in (np.uint8, np.uint16) or rgb.shape[2:] != (3,) or not rgb.size:
        raise IspError(f"cannot write {rgb.dtype} {rgb.shape}. Give uint8 or uint16 (H, W, 3).")
    if suffix in (".tif", ".tiff"):  # OpenCV's default, LZW, is slow and not every reader has it
        options = cv2.IMWRITE_TIFF_COMPRESSION, 1
    with quiet_decoder(), _opencv_memory():
        if suffix in (".jpg", ".jpeg") and rgb.dtype == np.uint16:
            rgb = cv2.convertScaleAbs(rgb, alpha=1 / 257)
        done, encoded = cv2.imencode(suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)
    if not done:
        raise IspError(f"{rgb.shape[1]}x{rgb.shape[0]} is too large for {suffix}. Write a TIFF.")
    return encoded.tobytes()


def to_aspect(image: np.ndarray, frame_size: Size) -> np.ndarray:
    """Stretch a viewfinder-sized picture back to its frame's shape, for people to look at."""
    rows, columns = image.shape[:2]
    scale = max(rows, columns) / max(frame_size)
    size = tuple(max(round(side * scale), 1) for side in frame_size)
    if size == (columns, rows):
        return image
    import cv2

    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)
