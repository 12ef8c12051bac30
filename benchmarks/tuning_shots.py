"""A virtual camera module with colour shading, and the DNGs that a tuning session takes with it.

Its infrared filter cuts at shorter wavelengths towards the corners, as an interference filter does under
oblique rays. So its shading depends on the light, and on the colour that it looks at.
"""

from dataclasses import dataclass

import numpy as np
import tifffile

from isp.calibration.colorimetry import WAVELENGTHS
from isp.sources.readout import Readout
from isp.sources.scenes import Scene
from isp.sources.spectra import illuminant

# A light booth's lamps, with the temperatures that their labels state.
LIGHTS = {"A": 2856, "FL11": 4000, "D50": 5003, "D65": 6504}
READOUT = Readout(order="BGGR")
CUT, CUT_WIDTH, CUT_SHIFT = 665, 10, 30  # nm: in the centre, its softness, and its shift in the corners
LENS_CENTRE = 0.02, -0.015  # from the frame's, in shares of half the diagonal
RINGS = np.linspace(0, 1.1, 45)  # of the squared radius


@dataclass(frozen=True)
class Module:
    sensitivities: np.ndarray

    def response(self, reflectances, light):
        """(rings, patches, 3), in which a white in the centre has a largest channel of 1."""
        cuts = CUT - CUT_SHIFT * RINGS[:, None]
        passed = 1 / (1 + np.exp((WAVELENGTHS - cuts) / CUT_WIDTH)) / (1 + 0.6 * RINGS[:, None]) ** 2
        weights = passed[:, None] * self.sensitivities * illuminant(light).power
        return np.einsum("pw,rcw->rpc", reflectances, weights) / weights[0].sum(axis=1).max()

    def image(self, scene, light):
        """float32 (H, W, 3) of a scene of patches."""
        rows, columns = scene.pixels.shape
        y, x = np.ogrid[:rows, :columns]
        half = np.hypot(rows, columns) / 2
        squares = ((x + 0.5 - columns / 2) / half - LENS_CENTRE[0]) ** 2
        squares = squares + ((y + 0.5 - rows / 2) / half - LENS_CENTRE[1]) ** 2
        ring, share = np.divmod(squares.astype(np.float32) / np.float32(RINGS[1]), 1)
        colours, ring = self.response(scene.spectra, light).astype(np.float32), ring.astype(int)
        inner, outer = colours[ring, scene.pixels], colours[ring + 1, scene.pixels]
        return inner + (outer - inner) * share[..., None]


def wall(size):
    return Scene("wall", np.zeros(size[::-1], np.uint8), np.ones((1, len(WAVELENGTHS))))


def chart(size):
    """A ColorChecker across half the frame's width, before a grey wall."""
    width = size[0] // 2
    patches = Scene.chart(size=(width, width * 2 // 3))
    board = np.pad(patches.pixels, width // 30, constant_values=24)
    margins = [
        ((side - part) // 2, (side - part + 1) // 2)
        for side, part in zip(size[::-1], board.shape, strict=True)
    ]
    spectra = np.vstack([patches.spectra, np.full(len(WAVELENGTHS), 0.3)])
    return Scene("chart", np.pad(board, margins, constant_values=25), spectra)


def shoot(folder, module, size):
    """Write a chart and a flat frame under each light, and a dark frame, named as rpi-ctt needs them."""
    folder.mkdir(parents=True)
    frames = {"dark": (wall(size), "D65", 0)}
    for light, kelvin in LIGHTS.items():
        frames[f"{light}_{kelvin}k_800l"] = chart(size), light, 0.8
        frames[f"alsc_{light}_{kelvin}k_0"] = wall(size), light, 0.7
    for seed, (name, (scene, light, exposure)) in enumerate(frames.items()):
        write_dng(folder / f"{name}.dng", READOUT.mosaic(module.image(scene, light), exposure, seed=seed))


def write_dng(path, mosaic):
    """In the layout of rpicam-still: a thumbnail first, and the mosaic in a SubIFD."""
    of_file = [
        (271, "s", 0, "Virtual"),
        (272, "s", 0, "module"),
        (33434, "2I", 1, (1, 100)),  # the exposure time
        (34855, "H", 1, 100),  # ISO
        (50706, "B", 4, (1, 4, 0, 0)),
    ]
    of_mosaic = [
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, ["RGB".index(letter) for letter in READOUT.order]),
        (50714, "H", 1, int(READOUT.black)),
        (50717, "H", 1, READOUT.white),
    ]
    with tifffile.TiffWriter(path) as file:
        file.write(np.zeros((6, 8, 3), np.uint8), subfiletype=1, subifds=1, extratags=of_file, metadata=None)
        file.write(mosaic, photometric=32803, extratags=of_mosaic, metadata=None)
