"""A made-up Bayer sensor, for frames whose true light is known exactly.

For linear sensor RGB to a mosaic, use `isp.sources.readout.Readout`, whose interface is stable.
"""

from dataclasses import dataclass

import numpy as np

from isp.errors import IspError
from isp.frame import Frame
from isp.sensor import Sensor, Triple, as_light

# IEC 61966-2-1.
_XYZ_TO_SRGB = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])


def daylight(kelvin: float) -> np.ndarray:
    """CIE daylight of a correlated colour temperature, in linear sRGB with a luminance of 1."""
    if not 4000 <= kelvin <= 25000:
        raise IspError(f"there is no daylight of {kelvin:g} K. Give 4000 to 25000.")
    cubic = (-4.6070, 2.9678, 0.09911, 0.244063) if kelvin <= 7000 else (-2.0064, 1.9018, 0.24748, 0.237040)
    x = float(np.polyval(cubic, 1000 / kelvin))
    y = -3 * x**2 + 2.87 * x - 0.275
    return _XYZ_TO_SRGB @ [x / y, 1, (1 - x - y) / y]


@dataclass(frozen=True)
class VirtualSensor:
    """Its colours follow its matrix exactly, and a light scales each of its channels.

    The defaults are round figures of the kind that a phone's sensor has.
    """

    ccm: tuple[Triple, Triple, Triple] = ((1.65, -0.55, -0.1), (-0.25, 1.5, -0.25), (0.0, -0.6, 1.6))
    d65_white: Triple = (0.5, 1.0, 0.68)
    order: str = "RGGB"
    bits: int = 10
    black: int = 64
    full_well: float = 6000  # electrons at the white level
    read_noise: float = 2.5  # electrons

    @property
    def sensor(self) -> Sensor:
        return Sensor("virtual", self.black, 2**self.bits - 1, self.ccm, self.d65_white)

    def response(self, colour: np.ndarray) -> Triple:
        """A light given in linear sRGB, as (r, 1, b) in the sensor's RGB."""
        return as_light(np.linalg.solve(self.ccm, colour) * self.d65_white, "the light")

    def expose(self, scene: np.ndarray, light: Triple, exposure: float = 0.8, seed: int = 0) -> Frame:
        """A mosaic with shot and read noise.

        `scene` is white-balanced linear sRGB, (H, W, 3) from 0 to 1, and `light` is in the sensor's RGB.
        White fills the share `exposure` of the range in its brightest channel.
        """
        rgb = scene @ np.linalg.inv(self.ccm).T * light * (exposure / max(light))
        signal = np.empty(scene.shape[:2])
        for site, letter in enumerate(self.order):
            row, column = divmod(site, 2)
            signal[row::2, column::2] = rgb[row::2, column::2, "RGB".index(letter)]
        random, white = np.random.default_rng(seed), 2**self.bits - 1
        electrons = random.normal(random.poisson(np.maximum(signal, 0) * self.full_well), self.read_noise)
        codes = np.rint(self.black + electrons / self.full_well * (white - self.black))
        mosaic = np.clip(codes, 0, white).astype(np.uint16)
        return Frame.from_array(mosaic, f"S{self.order}{self.bits}", self.sensor, name="virtual sensor")
