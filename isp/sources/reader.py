"""Reading one file as a `Frame`. Options given by the user override what the file says."""

import math
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike

from isp.errors import IspError, blame
from isp.frame import Frame, LevelSources, depth_of, wrong_shape
from isp.io import images
from isp.io.files import PathLike, as_path, file_bytes
from isp.layout import MAX_ELEMENTS, Layout, Size, check_size
from isp.sensor.description import SRGB, UNKNOWN, Levels, Sensor, SensorLike, as_levels, as_sensor, at_depth
from isp.sensor.srgb import linearise
from isp.shading import Window
from isp.sources import camera_raw, dumps, recording
from isp.sources.camera import Camera, is_camera
from isp.sources.camera.controls import usual_window
from isp.sources.dumps import DumpShape
from isp.sources.levels import check_greens, check_samples, with_warning
from isp.sources.recording import Recording

SELF_DESCRIBING_SUFFIXES = camera_raw.SUFFIXES | images.SUFFIXES | {".npy"}
SUFFIXES = SELF_DESCRIBING_SUFFIXES | dumps.SUFFIXES | {recording.SUFFIX}

_READ_AS_PHOTOGRAPH = "Read as an sRGB photograph, so the given sensor and levels were not used."
_RAW_BLOCK_LEFT = (
    "Only the JPEG was read, not the Raspberry Pi raw block (BRCM) that follows it. "
    "For the raw frame, convert the file to DNG with PiDNG, or capture with rpicam-still --raw."
)

_NOT_AN_ARRAY = "not a .npy array of numbers, or truncated. Save it again with numpy.save."


def read(
    path: PathLike,
    sensor: SensorLike = None,
    size: Size | str | None = None,
    format: str | None = None,
    stride: int | None = None,
    black: ArrayLike | None = None,
    white: ArrayLike | None = None,
) -> Frame:
    """Read a camera raw, a headerless dump, an image or a .npy array; or one frame of a camera.

    Parameters
    ----------
    sensor
        A `Sensor`, a sensor file, a Pi tuning file or "srgb". What it knows overrides what the file says.
    size, format, stride
        For a dump: (width, height) or "WxH", libcamera's or V4L2's format name, and the bytes in a padded
        row. "WxHxN" states that the dump holds N frames. `format` also marks a single-channel image or
        array as a mosaic, and without `size` it overrides the Bayer order of a camera raw.
    black, white
        1, 3 or 4 numbers in the file's codes. They override the sensor's and the file's.
    """
    file = as_path(path)
    if is_camera(file):
        with Camera(str(file), sensor, black, white) as camera:
            return camera.capture()
    return Reader.of(sensor, size, format, stride, black, white).read(file)


class ReadOptions(TypedDict, total=False):
    """The keywords of `read`, for functions that pass them on: `**options: Unpack[ReadOptions]`."""

    sensor: SensorLike
    size: Size | str | None
    format: str | None
    stride: int | None
    black: ArrayLike | None
    white: ArrayLike | None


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

    def options(self) -> ReadOptions:
        """The keywords from which `Reader.of` makes this reader again."""
        return ReadOptions(
            sensor=self.sensor,
            size=self.size,
            format=self.format,
            stride=self.stride,
            black=self.black,
            white=self.white,
        )

    def count_frames(self, path: Path) -> int:
        """Count the frames in a file. A bad file counts as 1, and fails when it is read."""
        if path.suffix.lower() in SELF_DESCRIBING_SUFFIXES:
            return 1
        try:
            if path.suffix.lower() == recording.SUFFIX:
                recorded = Recording.open(path)
                return len(recorded) + recorded.is_cut
            length = file_bytes(path)
            return 1 if _is_camera_raw(path) else self._dump_shape(length).count_frames(path, length)
        except (IspError, OSError):
            return 1

    def read(self, path: Path, index: int | None = None) -> Frame:
        """The file's only frame, or frame `index` of a multi-frame dump or a recording."""
        if path.suffix.lower() == recording.SUFFIX:
            return self._recorded(path, index)
        name = frame_name(path, index)
        with blame(name):
            length, suffix = file_bytes(path), path.suffix.lower()
            camera = ""
            if _is_camera_raw(path):
                frame, camera = self._camera_raw(path, name)
            elif suffix in images.SUFFIXES:
                frame = self._image(path, name)
            elif suffix == ".npy":
                frame = self._array(_load_array(path, length, self.size is not None), name)
            elif suffix in dumps.SUFFIXES or self.size is not None:
                frame = self._dump(path, name, length, index)
            else:
                raise IspError(
                    "unknown type of file. Give a DNG or camera raw, a PNG, TIFF, JPEG or .npy, "
                    "or a headerless dump with --size and --format."
                )
            frame = check_samples(self._with_window(frame, camera))
            check_greens(frame)
        return frame

    def _with_window(self, frame: Frame, camera: str = "") -> Frame:
        """Set the crop and flips if the user gave shading: unlike a file's own, it spans the whole sensor."""
        if self.sensor.shading and frame.sensor.shading:
            return replace(frame, window=usual_window(frame.sensor, frame.size, frame.layout.order, camera))
        return frame

    def _recorded(self, path: Path, index: int | None) -> Frame:
        recorded = Recording.open(path)
        if index is None and len(recorded) > 1:
            raise IspError(f"{path}: it holds {len(recorded)} frames. Use isp run, or isp.Recording.open.")
        frame = recorded.read(index or 0)
        if self.sensor is not UNKNOWN or self.black or self.white:
            own = replace(frame.sensor, black_level=frame.black, white_level=frame.white)
            with blame(frame.name):
                sensor, sources = self._override(own, frame.layout.bits)
            format = frame.layout.name if frame.layout.order else None
            overridden = Frame.from_array(frame.pixels, format, sensor, frame.size, name=frame.name)
            frame = replace(
                frame, sensor=overridden.sensor, black=overridden.black, white=overridden.white, **sources
            )
            if frame.window == Window() and not frame.metadata:  # recorded from files, and not from a camera
                with blame(frame.name):
                    frame = self._with_window(frame)
        return frame if index else check_samples(frame)

    def _dump_shape(self, length: int) -> DumpShape:
        white = self.white or self.sensor.white_level
        return DumpShape.of(self.size, self.format, self.stride, white, length)

    def _dump(self, path: Path, name: str, length: int, index: int | None) -> Frame:
        shape = self._dump_shape(length)
        rows = shape.read(path, length, index)
        frame = Frame.from_array(
            rows, shape.layout.name, self.sensor, shape.size, self.black, self.white, name=name
        )
        return with_warning(frame, shape.warning(rows, length, index))

    def _array(self, pixels: np.ndarray, name: str, own_white: int | None = None) -> Frame:
        # Options meant for the mosaics of a mixed batch leave its RGB files alone.
        format, size = (self.format, self.size) if pixels.ndim == 2 else (None, None)
        size = dumps.split_count(size)[0] if isinstance(size, str) else size
        return Frame.from_array(
            pixels, format, self.sensor, size, self.black, own_white or self.white, name=name
        )

    def _image(self, path: Path, name: str) -> Frame:
        image = images.load(path)
        pixels, is_grey = image.pixels, image.pixels.ndim == 2
        is_mosaic = is_grey and self.format is not None and not image.is_lossy
        is_overridden = bool(self.sensor not in (SRGB, UNKNOWN) or self.black or self.white)
        is_encoded = image.profile and not image.profile.is_linear and not is_overridden
        is_deep_photograph = pixels.dtype == np.uint16 and (self.sensor == SRGB or is_encoded)
        if not is_mosaic and (pixels.dtype == np.uint8 or is_deep_photograph):
            in_srgb = image.profile.to_srgb(pixels) if image.profile else pixels
            frame = Frame.from_array(linearise(in_srgb, image.maximum), sensor=SRGB, name=name)
            frame = with_warning(frame, _RAW_BLOCK_LEFT if image.has_raw_block else None)
            return with_warning(frame, _READ_AS_PHOTOGRAPH if is_overridden else None)
        if is_grey and not is_mosaic:
            raise IspError(
                "one deep channel. Give --format, such as SRGGB10, for a Bayer mosaic, "
                "or --sensor srgb for a 16-bit photograph."
            )
        if image.maximum and not (self.white or self.sensor.white_level):
            return replace(self._array(pixels, name, image.maximum), white_source="file")
        return self._array(pixels, name)

    def _camera_raw(self, path: Path, name: str) -> tuple[Frame, str]:
        """Return the frame, and the model of camera that the file names."""
        asked = None if self.format is None else Layout.parse(str(self.format)).order
        # With a size, the format describes the dumps of a mixed batch.
        raw = camera_raw.decode(path, asked if self.size is None else None)
        depth = depth_of(raw.sensor.white_level)
        sensor, sources = self._override(raw.sensor, depth)
        # Samples may lie above the white level, so it alone does not give the depth.
        bits = max(depth_of(sensor.white_level), depth, int(raw.pixels.max()).bit_length())
        format = f"S{raw.order}{bits}" if raw.order else None
        frame = Frame.from_array(raw.pixels, format, sensor, name=name)
        frame = with_warning(replace(frame, baseline_exposure=raw.baseline_exposure, **sources), raw.warning)
        if raw.order is None or asked in (None, raw.stated_order):
            return frame, raw.camera
        outcome = (
            f"but it was read as {asked}, the order that was given."
            if asked == raw.order
            else f"so the format {self.format} was not used. To override its order, leave out --size."
        )
        return with_warning(frame, f"The file says that it is {raw.stated_order}, {outcome}"), raw.camera

    def _override(self, own: Sensor, depth: int) -> tuple[Sensor, LevelSources]:
        """Override a file's own sensor with the user's options, and say where each level then comes from."""
        given = self.sensor
        of_sensor = given.black_level or (given.black_16bit and at_depth(given.black_16bit, depth))
        black, black_source = _first_known(self.black, of_sensor, own.black_level)
        white, white_source = _first_known(self.white, given.white_level, own.white_level)
        sensor = replace(own.overridden_by(given), black_level=black, white_level=white)
        return sensor, {"black_source": black_source, "white_source": white_source}


def frame_name(path: Path, index: int | None) -> str:
    """What messages call a file, or one frame in it."""
    return str(path) if index is None else f"{path} frame {index}"


def _is_camera_raw(path: Path) -> bool:
    """Whether LibRaw should read the file. Panasonic and Leica use .raw too, so its header decides."""
    suffix = path.suffix.lower()
    return suffix in camera_raw.SUFFIXES or (suffix == ".raw" and camera_raw.has_known_header(path))


def _first_known(
    argument: Levels | None, sensor: Levels | None, file: Levels | None
) -> tuple[Levels | None, str]:
    return (argument, "argument") if argument else (sensor, "sensor") if sensor else (file, "file")


def _load_array(path: Path, length: int, may_be_rows: bool) -> np.ndarray:
    """Read a .npy file, checking its header first. With `may_be_rows` its bytes may outnumber the pixels."""
    with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            is_first_version = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            shape, by_columns, dtype = read_header(file)
        except OSError:
            raise
        except Exception:  # NumPy's header parser lets tokenizer errors through.
            raise IspError(_NOT_AN_ARRAY) from None
        if len(shape) < 2 or shape[2:] not in ((), (3,)) or min(shape) < 1:
            raise wrong_shape(shape)
        count = math.prod(shape)
        if not (may_be_rows and dtype == np.uint8 and len(shape) == 2 and count <= MAX_ELEMENTS):
            check_size(shape[1], shape[0])
        if dtype.kind not in "buifc" or count * dtype.itemsize > length - file.tell():
            raise IspError(_NOT_AN_ARRAY)
        return np.fromfile(file, dtype, count).reshape(shape, order="F" if by_columns else "C")
