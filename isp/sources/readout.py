"""The electronic half of the virtual sensor: linear sensor RGB to Bayer codes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from isp.errors import IspError
from isp.frame import Frame
from isp.layout import Layout
from isp.sensor.description import UNKNOWN, Levels, Sensor, Triple
from isp.shading import DEFAULT_KELVIN, Shading

Seed = int | tuple[int, ...]
MAINS_HZ = 50, 60
NOMINAL_EXPOSURE = 10_000  # µs, in which a simulated sensor fills its range with a white of 1
FLICKER_DEPTH = 0.5  # a lamp's light swings by this share of its mean
SCAN_SHARE = 0.4  # of a frame's period, in which the rolling shutter passes over the rows
_MOST_KEPT = 320 * 320  # samples in a frame whose noise is kept for its seed


def unit_noise(shape: tuple[int, ...], seed: Seed) -> np.ndarray:
    """Return read-only float32 Gaussian noise with a deviation of 1."""
    return (_kept_noise if math.prod(shape) <= _MOST_KEPT else _new_noise)(shape, seed)


def _new_noise(shape: tuple[int, ...], seed: Seed) -> np.ndarray:
    noise = np.random.Generator(np.random.SFC64(seed)).standard_normal(shape, np.float32)
    noise.flags.writeable = False
    return noise


# Drawing it is most of a mosaic's work, and every unit of a study gets the same.
_kept_noise = lru_cache(50)(_new_noise)


@dataclass(frozen=True)
class Readout:
    """Lens shading, the colour mosaic, noise and the converter.

    Attributes
    ----------
    black
        The pedestal in codes. The white level is the largest code.
    full_well
        Electrons at the white level, at a gain of 1. `math.inf` gives no noise at all.
    read_noise
        Electrons, RMS.
    shading
        The share of R, G and B that is lost in the corners. It grows with the square of the radius.
    lens
        The table that undoes a measured lens, whose falloff then takes the place of `shading`.
    black_offsets
        What R, Gr, Gb and B each add to `black`.

    Examples
    --------
    >>> Readout(full_well=float("inf")).mosaic(np.full((2, 2, 3), (0.25, 0.5, 2.0))).tolist()
    [[304, 544], [544, 1023]]
    """

    order: str = "RGGB"
    bits: int = 10
    black: float = 64
    full_well: float = 6000
    read_noise: float = 2.5
    shading: Triple = (0.0, 0.0, 0.0)
    lens: Shading | None = None
    black_offsets: Levels = (0.0, 0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        Layout.parse(self.format)
        if not 0 <= self.black < self.white:
            raise IspError(
                f"a black level of {self.black:g} at {self.bits} bits. Give 0 to {self.white - 1}."
            )
        if not (self.full_well > 0 and self.read_noise >= 0):
            raise IspError("the noise is out of range. Give full_well above 0 and read_noise from 0.")

    @property
    def format(self) -> str:
        """libcamera's name for the unpacked mosaic."""
        return f"S{self.order}{self.bits}"

    @property
    def white(self) -> int:
        return 2**self.bits - 1

    @property
    def black_levels(self) -> Levels:
        r, gr, gb, b = (self.black + offset for offset in self.black_offsets)
        return r, gr, gb, b

    def shading_table(self) -> Shading:
        """The gains that undo the falloff in a 4:3 frame."""
        return self.lens or Shading.of(1 / np.moveaxis(falloff(self.shading, 24, 32), -1, 0))

    def mosaic(
        self,
        rgb: np.ndarray,
        exposure: float | np.ndarray = 1.0,
        gain: float = 1.0,
        seed: Seed = 0,
        draw: Callable[[tuple[int, ...], Seed], np.ndarray] = unit_noise,
    ) -> np.ndarray:
        """uint16 (H, W) codes of linear sensor RGB (H, W, 3), in which 1 / (exposure × gain) is white.

        Exposure gathers more electrons; gain amplifies them with their noise. Shot noise is drawn as a
        Gaussian of Poisson's variance, which is faster and differs only below some ten electrons.
        `exposure` may be (H, 1), with a value for each row. A caller whose seeds recur may cache `draw`.
        """
        signal = np.empty(rgb.shape[:2], np.float32)  # in full wells
        for site, letter in enumerate(self.order):
            sites = np.s_[site // 2 :: 2, site % 2 :: 2]
            signal[sites] = rgb[..., "RGB".index(letter)][sites]
            if self.lens:
                signal[sites] /= _lens_gains(self.lens, *signal.shape)["RGB".index(letter)][sites]
            elif loss := self.shading["RGB".index(letter)]:
                signal[sites] *= 1 - np.float32(loss) * _squared_radius(*signal.shape)[sites]
        signal *= exposure
        np.maximum(signal, 0, out=signal)
        if np.isfinite(self.full_well):
            noise = np.sqrt(signal / self.full_well + (self.read_noise / self.full_well) ** 2)
            noise *= draw(signal.shape, seed)
            signal += noise
        signal *= gain * (self.white - self.black)
        signal += self.black + 0.5
        for site in range(4) if any(self.black_offsets) else ():
            signal[site // 2 :: 2, site % 2 :: 2] += self.black_offsets[site ^ self.order.index("R")]
        return np.clip(signal, 0, self.white, out=signal).astype(np.uint16)

    def frame(
        self,
        rgb: np.ndarray,
        sensor: Sensor = UNKNOWN,
        exposure: float | np.ndarray = 1.0,
        gain: float = 1.0,
        seed: Seed = 0,
    ) -> Frame:
        """`mosaic` as a frame with this readout's levels, and the matrix and daylight white of `sensor`."""
        pixels = self.mosaic(rgb, exposure, gain, seed)
        return Frame.from_array(pixels, self.format, _with_levels(sensor, self), name="virtual sensor")


def lamp_flicker(mains_hz: int, start: float, duration: float, period: float, rows: int) -> np.ndarray:
    """Return (rows, 1): the mean light of a lamp on the mains during each row's exposure. Steady light is 1.

    The first row is exposed from `start` for `duration`, in a frame of `period`. All three are in seconds.
    """
    middles = start + duration / 2 + np.arange(rows)[:, None] * (SCAN_SHARE * period / rows)
    hertz = 2 * mains_hz  # a lamp is lit by both half waves
    return 1 + FLICKER_DEPTH * np.sinc(hertz * duration) * np.cos(2 * np.pi * hertz * middles)


def falloff(shading: ArrayLike, rows: int, columns: int) -> np.ndarray:
    """(rows, columns, 3): what `Readout.shading` leaves at the centres of a grid's cells."""
    cell = 15
    squares = _squared_radius(rows * cell, columns * cell)[cell // 2 :: cell, cell // 2 :: cell]
    return 1 - squares[..., None] * np.asarray(shading)


@lru_cache(maxsize=16)
def _with_levels(sensor: Sensor, readout: Readout) -> Sensor:
    return replace(sensor, black_level=readout.black_levels, white_level=(readout.white,) * 4)


@lru_cache(maxsize=2)
def _lens_gains(lens: Shading, rows: int, columns: int) -> list[np.ndarray]:
    import cv2  # a camera's options import this module, and reading a dump should not load OpenCV

    return [cv2.resize(plane.astype(np.float32), (columns, rows)) for plane in lens.at(DEFAULT_KELVIN)]


@lru_cache(maxsize=8)
def _squared_radius(rows: int, columns: int) -> np.ndarray:
    """0 at the centre and 1 at the corner pixels."""
    y, x = np.ogrid[:rows, :columns]
    squares = (y - (rows - 1) / 2) ** 2 + (x - (columns - 1) / 2) ** 2
    return (squares / squares.max()).astype(np.float32)
