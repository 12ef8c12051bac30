"""What the virtual sensor looks at: a reflectance spectrum at every pixel."""

import math
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

from isp.calibration.colorimetry import WAVELENGTHS, chart_reflectances
from isp.calibration.reference_spectra import reference
from isp.io import images
from isp.layout import Size
from isp.sensor.srgb import linearise

_CHART_GAP, _CHART_BOARD = 0.08, 0.03  # of a cell on each side; the reflectance between the patches


@dataclass(frozen=True, eq=False)
class Scene:
    """`pixels` is (H, W) indices into `spectra`, or (H, W, 3) uint16 weights of three of them."""

    name: str
    pixels: np.ndarray = field(repr=False)
    spectra: np.ndarray = field(repr=False)  # (count, WAVELENGTHS)
    brightness: np.ndarray | None = field(default=None, repr=False)  # (H, W): light and shade on indices
    kind: str = ""  # the group that a study puts it in

    @staticmethod
    def lifted(linear_srgb: np.ndarray, name: str = "photograph") -> "Scene":
        """White-balanced floats from 0 to 1, as mixtures of Mallett and Yuksel's three smooth spectra."""
        weights = np.rint(np.clip(linear_srgb, 0, 1) * 65535).astype(np.uint16)
        return Scene(name, weights, reference("srgb_basis"))

    @staticmethod
    def chart(
        reflectances: np.ndarray | None = None, size: Size = (320, 240), name: str = "chart"
    ) -> "Scene":
        """Patches by rows on a dark board that fills the frame; a ColorChecker by default."""
        patches = chart_reflectances() if reflectances is None else reflectances
        columns = math.ceil(math.sqrt(1.5 * len(patches)))
        row, in_row = _cells(size[1], math.ceil(len(patches) / columns))
        column, in_column = _cells(size[0], columns)
        indices = np.minimum(row[:, None] * columns + column, len(patches))
        indices[~(in_row[:, None] & in_column)] = len(patches)
        return Scene(name, indices, np.vstack([patches, np.full(len(WAVELENGTHS), _CHART_BOARD)]))

    def paint(self, colours: np.ndarray) -> np.ndarray:
        """float32 (H, W, 3), given the (count, 3) colour of each spectrum."""
        if self.pixels.ndim == 2:
            planes = colours.T.astype(np.float32, "C").take(self.pixels, axis=1)
            if self.brightness is not None:
                planes *= self.brightness
            return np.moveaxis(planes, 0, -1)
        return cv2.transform(self.pixels.astype(np.float32), colours.T / 65535)


def sample_photograph(name: str) -> np.ndarray:
    """scikit-learn's china.jpg or flower.jpg, in linear sRGB from 0 to 1."""
    package = find_spec("sklearn")  # importing it would take longer than the rest of the demo
    assert package and package.origin
    return linearise(images.load(Path(package.origin).parent / "datasets/images" / name).pixels) / 65535


def _cells(length: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's cell along one side, and whether it is on the patch."""
    cell, within = np.divmod((np.arange(length) + 0.5) * count / length, 1)
    return cell.astype(np.int32), np.abs(within - 0.5) < 0.5 - _CHART_GAP
