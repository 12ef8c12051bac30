"""A Bayer sensor made from spectral sensitivities, for frames whose true light is known exactly.

This is its optical half. For linear sensor RGB to a mosaic, `Readout` is enough and imports far less.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from isp.calibration.colorimetry import chart_reflectances, fit_matrix
from isp.frame import Frame
from isp.io.files import PathLike
from isp.sensor.description import Sensor, Triple, as_light
from isp.sources.readout import Readout, Seed
from isp.sources.scenes import Scene
from isp.sources.spectra import Illuminant, illuminant, read_sensitivities

EXPOSURE = 0.8


@dataclass(frozen=True, eq=False)
class VirtualSensor:
    """`sensitivities` is (3, WAVELENGTHS), as `read_sensitivities` gives it."""

    sensitivities: np.ndarray = field(default_factory=read_sensitivities, repr=False)
    readout: Readout = field(default_factory=Readout)
    name: str = "virtual"

    @cached_property
    def sensor(self) -> Sensor:
        """Its calibration, from a perfect shot of a ColorChecker under D65 and a perfect flat frame."""
        ccm = fit_matrix(self.response(chart_reflectances(), "D65")[None])
        readout = self.readout
        shading = readout.shading_table() if readout.lens or any(readout.shading) else None
        levels = readout.black_levels, readout.white
        return Sensor(self.name, *levels, ccm, self.true_light("D65"), shading=shading)

    def true_light(self, light: Illuminant | PathLike) -> Triple:
        """The response to a perfect white, as (r, 1, b)."""
        source = illuminant(light)
        return as_light((self.sensitivities * source.power).sum(axis=1), f"{source.name} on {self.name}")

    def response(self, reflectances: np.ndarray, light: Illuminant | PathLike) -> np.ndarray:
        """(count, 3) for (count, WAVELENGTHS), scaled so that a perfect white's largest channel is 1."""
        weights = self.sensitivities * illuminant(light).power
        # Not by BLAS, whose last bits may depend on its threads.
        return np.einsum("sw,cw->sc", reflectances, weights) / weights.sum(axis=1).max()

    def expose(
        self,
        scene: Scene,
        light: Illuminant | PathLike = "D65",
        exposure: float = EXPOSURE,
        gain: float = 1.0,
        seed: Seed = 0,
    ) -> Frame:
        """A frame in which a perfect white fills the share `exposure` × `gain` of the range."""
        rgb = scene.paint(self.response(scene.spectra, light))
        return self.readout.frame(rgb, self.sensor, exposure, gain, seed)
