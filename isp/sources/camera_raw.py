"""DNG and camera makers' raw files, through LibRaw."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isp.errors import IspError
from isp.layout import ORDERS, check_size
from isp.sensor import Sensor
from isp.sources.guards import quiet_decoder

SUFFIXES = frozenset(
    {".dng", ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".erf", ".fff", ".iiq", ".kdc", ".mef", ".mos"}
    | {".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw"}
)

_SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_UNKNOWN_TYPE = "not a raw file that LibRaw knows, or truncated. Copy it again, or convert it to DNG."


class RawImage(NamedTuple):
    pixels: np.ndarray
    order: str
    stated_order: str
    sensor: Sensor


def decode(path: Path, order: str | None = None) -> RawImage:
    """The upright mosaic and what the file says about its sensor. `order` overrides its Bayer order."""
    import rawpy

    data = path.read_bytes()
    # LibRaw would guess a camera from the length of a misnamed dump.
    if path.suffix.lower() == ".dng" and not data.startswith((b"II", b"MM")):
        raise IspError(
            "not a DNG: it has no TIFF header. For a dump, rename it .raw and give --size and --format."
        )
    try:
        with quiet_decoder(), rawpy.RawPy() as raw:
            raw.open_buffer(io.BytesIO(data))
            check_size(raw.sizes.width, raw.sizes.height)
            mosaic, stated, indices = _upright_mosaic(raw)
            order = order or stated
            channels = [indices[order.index("R") ^ step] for step in range(4)]
            black = np.take(raw.black_level_per_channel, channels)
            white = _white_levels(raw, channels, black)
            ccm, daylight = _colour(raw)
    except rawpy.LibRawFileUnsupportedError:
        raise IspError(_UNKNOWN_TYPE) from None
    except rawpy.LibRawUnsufficientMemoryError:
        raise MemoryError from None
    except (rawpy.LibRawError, OSError):
        raise IspError("the raw data is truncated or damaged. Copy the file again.") from None
    # A Pi bakes the shot's gains into its matrix, so its "daylight" only repeats them.
    if b"Raspberry" in data or b"PiDNG" in data:
        daylight = None
    levels_only = Sensor(path.stem, black, white)
    try:
        return RawImage(mosaic, order, stated, Sensor(path.stem, black, white, ccm, daylight))
    except IspError:  # The pixels are still good; the pipeline reports the lack of a matrix.
        return RawImage(mosaic, order, stated, levels_only)


def _upright_mosaic(raw: Any) -> tuple[np.ndarray, str, list[int]]:
    """An owned copy of the mosaic, its order, and LibRaw's indices of its top-left 2×2."""
    try:
        pattern = raw.raw_pattern
    except NotImplementedError:
        pattern = None
    if pattern is None or pattern.shape != (2, 2):
        kinds = {(): "already demosaiced", (1, 1): "monochrome", (6, 6): "X-Trans"}
        raise _not_bayer(kinds.get(np.shape(pattern), "another pattern"))

    sizes = raw.sizes
    mosaic = raw.raw_image_visible
    rows, columns = np.array([0, 1]), np.array([0, 1])
    if sizes.flip & 2:
        mosaic, rows = mosaic[::-1], sizes.height - 1 - rows
    if sizes.flip & 1:
        mosaic, columns = mosaic[:, ::-1], sizes.width - 1 - columns
    # The pattern counts from the corner of the uncropped image.
    corner = pattern[np.ix_((rows + sizes.top_margin) % 2, (columns + sizes.left_margin) % 2)]
    if sizes.flip & 4:
        mosaic, corner = mosaic.T, corner.T

    indices = corner.ravel().tolist()
    order = "".join(chr(raw.color_desc[index]) for index in indices)
    if order not in ORDERS:
        raise _not_bayer(f"filters {order}")
    return mosaic.copy(), order, indices


def _not_bayer(kind: str) -> IspError:
    return IspError(f"not a Bayer mosaic ({kind}). Convert it to a linear 16-bit RGB TIFF.")


def _white_levels(raw: Any, channels: list[int], black: np.ndarray) -> np.ndarray:
    """Where the camera says each channel stops being linear, if that is below the format's limit."""
    stated = np.take(raw.camera_white_level_per_channel or [0] * 4, channels)
    return np.where(stated > black, np.minimum(stated, raw.white_level), raw.white_level)


def _colour(raw: Any) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The matrix to sRGB and the response to daylight, where the file has them."""
    ccm, daylight_gains = raw.color_matrix[:, :3], np.array(raw.daylight_whitebalance[:3])
    if ccm.any():
        return ccm, 1 / daylight_gains if daylight_gains.all() else None
    srgb_to_camera = raw.rgb_xyz_matrix[:3] @ _SRGB_TO_XYZ
    daylight = srgb_to_camera.sum(axis=1)
    if daylight.min() > 0:
        return np.linalg.pinv(srgb_to_camera / daylight[:, None]), daylight
    return None, None
