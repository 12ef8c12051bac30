"""One file to one `Frame`: picks the decoder, and settles the file's word against the user's."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError
from isp.files import PathLike
from isp.frame import GROUPS, Frame, Layout, Size, check_size, depth_of
from isp.sensor import SRGB, UNKNOWN, Levels, Sensor, SensorLike, as_levels, as_sensor, show_levels
from isp.sources import camera_raw, dumps, images
from isp.sources.dumps import DumpShape
from isp.sources.guards import blame, file_bytes

SELF_DESCRIBING_SUFFIXES = camera_raw.SUFFIXES | images.SUFFIXES | {".npy"}
SUFFIXES = SELF_DESCRIBING_SUFFIXES | dumps.SUFFIXES

# Noise does not put this share of the samples under this fraction of a true black level.
_FAR_BELOW_BLACK_SHARE = 0.05
_FAR_BELOW_BLACK = 0.7


def read(
    path: PathLike,
    sensor: SensorLike = None,
    size: Size | str | None = None,
    format: str | None = None,
    stride: int | None = None,
    black: ArrayLike | None = None,
    white: ArrayLike | None = None,
) -> Frame:
    """Read a camera raw, a headerless dump, an image or a .npy array.

    Parameters
    ----------
    sensor
        A `Sensor`, a sensor file or "srgb". What it knows overrides what the file says.
    size, format, stride
        For a dump: (width, height) or "WxH", libcamera's format name, and the bytes in a padded row.
        `format` also marks a single-channel image or array as a mosaic.
    black, white
        1, 3 or 4 numbers in the file's codes. They override the sensor's and the file's.
    """
    return Reader.of(sensor, size, format, stride, black, white).read(Path(path))


@dataclass(frozen=True)
class Reader:
    """The options of `read`, resolved once for many files."""

    sensor: Sensor = UNKNOWN
    size: Size | str | None = None
    format: str | None = None
    stride: int | None = None
    black: Levels | None = None
    white: Levels | None = None

    @staticmethod
    def of(
        sensor: SensorLike = None,
        size: Size | str | None = None,
        format: str | None = None,
        stride: int | None = None,
        black: ArrayLike | None = None,
        white: ArrayLike | None = None,
    ) -> "Reader":
        """Take the options in any form that `read` takes."""
        black = None if black is None else as_levels(black, "black")
        white = None if white is None else as_levels(white, "white")
        return Reader(as_sensor(sensor), size, format, stride, black, white)

    def count_frames(self, path: Path) -> int:
        """More than 1 only for a multi-frame dump. A bad file counts as 1, and fails when read."""
        if path.suffix.lower() in SELF_DESCRIBING_SUFFIXES:
            return 1
        try:
            return self._dump_shape().count_frames(path, file_bytes(path))
        except (IspError, OSError):
            return 1

    def read(self, path: Path, index: int | None = None) -> Frame:
        """The file's only frame, or frame `index` of a multi-frame dump."""
        name = frame_name(path, index)
        with blame(name):
            length, suffix = file_bytes(path), path.suffix.lower()
            if suffix in camera_raw.SUFFIXES:
                frame = self._camera_raw(path, name)
            elif suffix in images.SUFFIXES:
                frame = self._image(path, name)
            elif suffix == ".npy":
                frame = self._array(_load_array(path), name)
            elif suffix in dumps.SUFFIXES or self.size is not None:
                frame = self._dump(path, name, length, index)
            else:
                raise IspError(
                    "unknown type of file. Give a DNG or camera raw, a PNG, TIFF, JPEG or .npy, "
                    "or a headerless dump with --size and --format."
                )
        return _check_samples(frame)

    def _dump_shape(self) -> DumpShape:
        return DumpShape.of(self.size, self.format, self.stride, self.white or self.sensor.white_level)

    def _dump(self, path: Path, name: str, length: int, index: int | None) -> Frame:
        shape = self._dump_shape()
        frame = replace(self, format=shape.layout.name)._array(shape.read(path, length, index), name)
        if index == 0:
            return _warn(
                frame,
                f"Read as several frames: {shape} needs {shape.frame_bytes} bytes and "
                f"the file has {length}. If it is one frame, check --size and --format.",
            )
        return frame

    def _array(self, pixels: np.ndarray, name: str) -> Frame:
        # Options meant for the mosaics of a mixed batch leave its RGB files alone.
        format, size = (self.format, self.size) if pixels.ndim == 2 else (None, None)
        return Frame.from_array(pixels, format, self.sensor, size, self.black, self.white, name=name)

    def _image(self, path: Path, name: str) -> Frame:
        pixels = images.decode(path)
        is_mosaic = pixels.ndim == 2 and self.format is not None
        is_photograph = pixels.dtype == np.uint8 or (pixels.dtype == np.uint16 and self.sensor == SRGB)
        if is_mosaic or not is_photograph:
            return self._array(pixels, name)
        frame = Frame.from_array(images.linearise(pixels), sensor=SRGB, name=name)
        if self.sensor not in (SRGB, UNKNOWN) or self.black or self.white:
            return _warn(frame, "Read as an sRGB photograph, so the given sensor and levels were not used.")
        return frame

    def _camera_raw(self, path: Path, name: str) -> Frame:
        mosaic, order, own = camera_raw.decode(path)
        given = self.sensor
        sensor = Sensor(
            own.name if given is UNKNOWN else given.name,
            ccm=given.ccm or own.ccm,
            d65_white=given.d65_white or own.d65_white,
        )
        black, black_source = _first_known(self.black, given.black_level, own.black_level)
        white, white_source = _first_known(self.white, given.white_level, own.white_level)
        # Samples may lie above the white level, so it alone does not give the depth.
        bits = max(depth_of(white), depth_of(own.white_level), int(mosaic.max()).bit_length())
        frame = Frame.from_array(mosaic, f"S{order}{bits}", sensor, None, black, white, name=name)
        sensor = replace(sensor, black_level=black, white_level=white)
        frame = replace(frame, sensor=sensor, black_source=black_source, white_source=white_source)
        if self.format is not None and Layout.parse(str(self.format)).order != order:
            return _warn(
                frame, f"The file says that it is {order}, so the format {self.format} was not used."
            )
        return frame


def frame_name(path: Path, index: int | None) -> str:
    """What messages call a file, or one frame in it."""
    return str(path) if index is None else f"{path} frame {index}"


def _first_known(
    argument: Levels | None, sensor: Levels | None, file: Levels | None
) -> tuple[Levels | None, str]:
    return (argument, "argument") if argument else (sensor, "sensor") if sensor else (file, "file")


def _load_array(path: Path) -> np.ndarray:
    # Mapping reads the header alone, so a huge array is refused before it is loaded.
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")
    except OSError:
        raise
    except Exception:  # NumPy's header parser lets tokenizer errors through.
        raise IspError("not a .npy array of numbers, or truncated. Save it again with numpy.save.") from None
    if mapped.ndim not in (2, 3) or mapped.shape[2:] not in ((), (3,)):
        return mapped  # Frame.from_array names what is wrong with the shape.
    check_size(mapped.shape[1], mapped.shape[0])
    return np.array(mapped)


def _check_samples(frame: Frame) -> Frame:
    """Refuse values too large for the depth, and warn of a black level that the samples contradict."""
    layout, (width, height) = frame.layout, frame.size
    if layout.order is None:
        return frame
    if layout.packing == "u16":
        frame.check_peak(int(frame.pixels[:, :width].max()))
    # An odd step visits all four channels.
    step = max(1, min(width, height) // 64) | 1
    if layout.is_packed:
        high_bytes = frame.pixels[::step, : layout.row_bytes(width) : GROUPS[layout.packing][1] * step]
        samples = (high_bytes + 1.0) * 2 ** (layout.bits - 8)
    else:
        samples = frame.pixels[::step, :width:step]
    share = np.mean(samples < _FAR_BELOW_BLACK * min(frame.black))
    if share > _FAR_BELOW_BLACK_SHARE:
        return _warn(
            frame,
            f"{share:.0%} of the samples lie far below the black level {show_levels(frame.black)} "
            f"({frame.black_source}). Give --black in the file's own codes: 4096 at 16 bits is 64 at 10.",
        )
    return frame


def _warn(frame: Frame, warning: str) -> Frame:
    return replace(frame, warnings=(*frame.warnings, warning))
