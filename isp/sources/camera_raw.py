"""DNG and camera makers' raw files, through LibRaw."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isp.errors import IspError
from isp.io.images import quiet_decoder
from isp.layout import ORDERS, check_size
from isp.sensor.description import Sensor
from isp.sensor.srgb import SRGB_TO_XYZ
from isp.shading import Shading
from isp.sources import dng, dng_opcodes
from isp.sources.dng import Area, DngTags, not_bayer

SUFFIXES = frozenset(
    {".dng", ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".erf", ".fff", ".iiq", ".kdc", ".mef", ".mos"}
    | {".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw"}
)

# How the cameras' files that are named .raw begin: Panasonic's and Leica's, TIFF, Nokia's and a Pi's.
_SIGNATURES = (b"IIU\0", b"II*\0", b"MM\0*", b"NOKIARAW", b"BRCM")
_UNKNOWN_TYPE = "not a raw file that LibRaw knows, or truncated. Copy it again, or convert it to DNG."
_UNKNOWN_DNG = (
    "a kind of DNG that LibRaw cannot decode, or truncated. Copy it again, or save it with 16 bits."
)


class RawImage(NamedTuple):
    """A camera raw, cropped and upright. The orders are None for linear RGB."""

    pixels: np.ndarray
    order: str | None
    stated_order: str | None  # the file's own
    sensor: Sensor
    warning: str | None
    baseline_exposure: float = 0.0
    camera: str = ""  # a DNG's Model


def has_known_header(path: Path) -> bool:
    """Whether LibRaw knows the file by what it holds. Its length alone never counts."""
    with open(path, "rb") as file:
        if not file.read(8).startswith(_SIGNATURES):
            return False
    with suppress(IspError, MemoryError), quiet_decoder():
        if dng.is_dng(path):
            return True
        data = path.read_bytes()
        # LibRaw falls back on a list of file lengths, which a byte more does not match.
        with _opened(data.ljust(len(data) | 1, b"\0"), _UNKNOWN_TYPE):
            return True
    return False


def decode(path: Path, order: str | None = None) -> RawImage:
    """Decode a raw file's pixels and sensor. `order` overrides the upright mosaic's Bayer order."""
    with open(path, "rb") as file:
        # LibRaw would guess a camera from the length of a misnamed dump.
        if path.suffix.lower() == ".dng" and file.read(2) not in (b"II", b"MM"):
            raise IspError(
                "not a DNG: it has no TIFF header. For a dump, rename it .raw and give --size and --format."
            )
    with quiet_decoder(), np.errstate(all="ignore"):
        tags, data = dng.read_tags(path), path.read_bytes()
        with _opened(data, _UNKNOWN_DNG if path.suffix.lower() == ".dng" or tags else _UNKNOWN_TYPE) as raw:
            check_size(raw.sizes.width, raw.sizes.height)
            image = (
                _linear(raw, tags, path.stem)
                if tags and tags.is_linear
                else _mosaic(raw, tags, path.stem, order)
            )
            ccm, daylight = _stated_colour(raw)
            if ccm is None and not tags:
                ccm = _rendered_matrix(raw)
    image = image._replace(camera=tags.camera if tags else "")
    # picamera2's files state one stop however they were exposed, where rpicam-still's state none.
    if tags and not (tags.baseline_exposure == 1 and b"PiDNG" in data):
        image = image._replace(baseline_exposure=tags.baseline_exposure)
    # A Pi and libcamera's cam bake the shot's gains into the matrix, so its "daylight" only repeats them.
    if daylight is not None and any(maker in data for maker in (b"Raspberry", b"PiDNG", b"libcamera")):
        daylight = None
    try:
        return image._replace(sensor=replace(image.sensor, ccm=ccm, d65_white=daylight))  # type: ignore[arg-type]
    except IspError:  # The pixels are still good; the pipeline reports the lack of a matrix.
        return image


@contextmanager
def _opened(data: bytes, unknown: str) -> Iterator[Any]:
    """LibRaw's view of a file, with its errors as ours. `unknown` is the message for an unknown type."""
    import rawpy

    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(io.BytesIO(data))
            yield raw
    except rawpy.LibRawFileUnsupportedError:
        raise IspError(unknown) from None
    except rawpy.LibRawUnsufficientMemoryError:
        raise MemoryError from None
    except (rawpy.LibRawError, OSError):
        raise IspError(dng.DAMAGED) from None


def _mosaic(raw: Any, tags: DngTags | None, name: str, order: str | None) -> RawImage:
    """Read a Bayer mosaic. Levels and shading stay with their sites when `order` recolours them."""
    pattern, sizes = _pattern(raw).ravel(), raw.sizes
    top, left, (height, width) = sizes.top_margin, sizes.left_margin, raw.raw_image_visible.shape
    crop = tags.crop if tags else Area(top, left, top + height, left + width)
    # Sites are numbered 2y + x from the corner of the uncropped image, as LibRaw's pattern is.
    rows, columns = np.ogrid[crop.top : crop.bottom, crop.left : crop.right]
    y, x = (_upright(np.broadcast_to(axis, crop.shape), sizes.flip)[:2, :2] % 2 for axis in (rows, columns))
    corner = (2 * y + x).ravel().tolist()
    stated = "".join(chr(raw.color_desc[index]) for index in pattern[corner])
    if stated not in ORDERS:
        raise not_bayer(f"filters {stated}")
    order = order or stated
    sites = [corner[order.index("R") ^ step] for step in range(4)]  # of R, Gr, Gb and B

    pixels = _cropped(raw, crop).copy()
    black = _dng_levels(raw, tags)[0][sites] if tags else np.take(raw.black_level_per_channel, pattern[sites])
    sensor = Sensor(
        name, black, _white_levels(raw, pattern[sites], black), shading=_shading(raw, tags, sites)
    )
    return RawImage(pixels, order, stated, sensor, dng_opcodes.unapplied(tags) if tags else None)


def _linear(raw: Any, tags: DngTags, name: str) -> RawImage:
    if raw.raw_image.ndim != 3:
        raise IspError(dng.DAMAGED)
    pixels = _cropped(raw, tags.crop)[..., :3].copy()
    sensor = Sensor(name, *_dng_levels(raw, tags), shading=_shading(raw, tags, None))
    return RawImage(pixels, None, None, sensor, dng_opcodes.unapplied(tags))


def _pattern(raw: Any) -> np.ndarray:
    """LibRaw's 2×2 of colour indices."""
    try:
        pattern = raw.raw_pattern
    except NotImplementedError:
        raise not_bayer("another pattern") from None
    if pattern is None or pattern.shape != (2, 2):
        kinds = {(): "already demosaiced", (1, 1): "monochrome", (6, 6): "X-Trans"}
        raise not_bayer(kinds.get(np.shape(pattern), "another pattern"))
    return pattern


def _cropped(raw: Any, crop: Area) -> np.ndarray:
    """An upright view of LibRaw's own memory, which is freed with `raw`."""
    pixels = raw.raw_image[crop.top : crop.bottom, crop.left : crop.right]
    if pixels.shape[:2] != crop.shape:
        raise IspError(dng.DAMAGED)
    return _upright(pixels, raw.sizes.flip)


def _upright(image: np.ndarray, flip: int) -> np.ndarray:
    """A view of (rows, columns, ...), turned as LibRaw's `flip` says."""
    image = image[:: -1 if flip & 2 else 1, :: -1 if flip & 1 else 1]
    return image.swapaxes(0, 1) if flip & 4 else image


def _dng_levels(raw: Any, tags: DngTags) -> tuple[np.ndarray, np.ndarray]:
    """Black and white in the codes of LibRaw, which rescales floats and lossy JPEG to a white of its own."""
    scale = raw.white_level / tags.white.max() if tags.is_float or tags.is_lossy else 1
    return tags.black * scale, np.rint(tags.white * scale).clip(max=65535)


def _white_levels(raw: Any, channels: np.ndarray, black: np.ndarray) -> np.ndarray:
    """Where the camera says each channel stops being linear, if that is below the format's limit."""
    stated = np.take(raw.camera_white_level_per_channel or [0] * 4, channels)
    return np.where(stated > black, np.minimum(stated, raw.white_level), raw.white_level)


def _shading(raw: Any, tags: DngTags | None, sites: list[int] | None) -> Shading | None:
    """The table over the frame as it is returned: cropped and upright."""
    if tags is None or (gains := dng_opcodes.shading_gains(tags, sites)) is None:
        return None
    return Shading.of([_upright(plane, raw.sizes.flip) for plane in gains])


def _stated_colour(raw: Any) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The matrix to sRGB and the response to daylight, from the file or from LibRaw's list of cameras."""
    ccm, daylight_gains = raw.color_matrix[:, :3], np.array(raw.daylight_whitebalance[:3])
    if ccm.any():
        return ccm, 1 / daylight_gains if daylight_gains.all() else None
    srgb_to_camera = raw.rgb_xyz_matrix[:3] @ SRGB_TO_XYZ
    daylight = srgb_to_camera.sum(axis=1)
    if daylight.min() > 0:
        return np.linalg.pinv(srgb_to_camera / daylight[:, None]), daylight
    return None, None


def _rendered_matrix(raw: Any) -> np.ndarray | None:
    """The matrix that LibRaw renders a mosaic with, or None if it uses none. This overwrites the mosaic.

    For some cameras LibRaw keeps a matrix that rawpy does not show. So three bands of grey, each tinted
    with one of the sensor's colours, are rendered with and without it.
    """
    import rawpy

    mosaic, colours = raw.raw_image_visible, raw.raw_colors_visible
    colours = np.where(colours == 3, 1, colours)  # the second green
    bands = np.arange(len(mosaic))[:, None] * 3 // len(mosaic)
    # The tint is slight, so that no entry within the limits of a matrix makes a band clip.
    mosaic[:] = np.where(colours == bands, raw.white_level * 9 // 32, raw.white_level // 4)
    linear = {"gamma": (1, 1), "no_auto_bright": True, "output_bps": 16, "half_size": True, "user_flip": 0}
    spaces = rawpy.ColorSpace.raw, rawpy.ColorSpace.sRGB
    try:
        images = [raw.postprocess(output_color=space, user_wb=[1] * 4, **linear) for space in spaces]
    except rawpy.LibRawError:  # The pixels are still good.
        return None
    camera, srgb = (image[np.array([1, 3, 5]) * len(image) // 6, image.shape[1] // 2] for image in images)
    if np.array_equal(camera, srgb):
        return None
    return np.linalg.lstsq(camera.astype(float), srgb.astype(float), rcond=None)[0].T
