"""Writing PNG, JPEG and TIFF."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from isp.errors import IspError, blame
from isp.io.files import PathLike, write_bytes
from isp.io.output_tag import png_text_chunk, tagged
from isp.sources.guards import quiet_decoder
from isp.sources.images import opencv_memory

OUTPUT_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
_PNG_HEADER_BYTES = 33  # the signature and IHDR


def write_image(path: PathLike, rgb: np.ndarray) -> None:
    """Write uint8 or uint16 RGB by extension, tagged as an output. A JPEG is rounded to 8 bits."""
    suffix = Path(path).suffix.lower()
    with blame(path):
        write_bytes(path, *tagged(_encode(rgb, suffix), suffix))


def encode_png(rgb: np.ndarray, text: Mapping[str, str] | None = None) -> bytes:
    """uint8 or uint16 RGB as the bytes of a PNG file, with ASCII `text` by keyword before the pixels."""
    png = _encode(rgb, ".png")
    chunks = (png_text_chunk(keyword, value.encode()) for keyword, value in (text or {}).items())
    return b"".join([png[:_PNG_HEADER_BYTES], *chunks, png[_PNG_HEADER_BYTES:]])


def _encode(rgb: np.ndarray, suffix: str) -> bytes:
    import cv2

    if suffix not in OUTPUT_SUFFIXES:
        raise IspError(f"cannot write this type of image. End the name in {', '.join(OUTPUT_SUFFIXES)}.")
    if rgb.dtype not in (np.uint8, np.uint16) or rgb.shape[2:] != (3,) or not rgb.size:
        raise IspError(f"cannot write {rgb.dtype} {rgb.shape}. Give uint8 or uint16 (H, W, 3).")
    # OpenCV's default for TIFF, LZW, is slow and not every reader has it.
    options = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if suffix in (".tif", ".tiff") else []
    with quiet_decoder(), opencv_memory():
        if suffix in (".jpg", ".jpeg") and rgb.dtype == np.uint16:
            rgb = cv2.convertScaleAbs(rgb, alpha=1 / 257)
        done, encoded = cv2.imencode(suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)
    if not done:
        raise IspError(f"{rgb.shape[1]}x{rgb.shape[0]} is too large for {suffix}. Write a TIFF.")
    return encoded.tobytes()
