"""A viewfinder and its gains to an sRGB picture."""

from collections.abc import Container
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import DTypeLike

from isp.errors import IspError
from isp.fixed.backend import select
from isp.fixed.curves import interpolate
from isp.frame import Frame
from isp.kernels.gamma import apply_curve, srgb_curve
from isp.layout import Size
from isp.precision import Format, Precision
from isp.sensor.description import Curve
from isp.sensor.tuning import lux_of
from isp.stages.colour import Colour
from isp.stages.front_end import FrontEnd
from isp.stages.viewfinder import Viewfinder

_FLOAT_CURVE_STEPS = 1 << 18
_BAND_PIXELS = 1 << 16
_STRAIGHT = ((0.0, 0.0), (1.0, 1.0))


def gamma_table(precision: Precision, dtype: DTypeLike, gamma: Curve | None = None) -> np.ndarray:
    """The output code of each `linear` code, by `gamma` or else by sRGB's curve, rounded half up."""
    return _gamma_table(precision.floating, precision.formats["linear"], np.dtype(dtype), gamma)


@lru_cache(16)  # a sweep builds hundreds of pipelines that differ in other rows
def _gamma_table(floating: bool, form: Format, dtype: np.dtype, gamma: Curve | None) -> np.ndarray:
    precision = Precision(floating=floating)
    if floating:
        linear = np.arange(_FLOAT_CURVE_STEPS + 1) / _FLOAT_CURVE_STEPS
    else:
        linear = np.minimum(np.arange(1 << form.bits) / (1 << form.fraction), 1)
        linear[-1] = 1  # the last code stands for everything that saturated
    if gamma:
        inputs, outputs = np.transpose(gamma)
        encoded = precision.scalars(interpolate(inputs, outputs, linear))
    else:
        encoded = precision.scalars(linear)
        srgb_curve(encoded)
    return np.floor(encoded / 2**precision.scalar_fraction * np.iinfo(dtype).max + 0.5).astype(dtype)


class Renderer:
    """Gains, colour matrix, gamma."""

    def __init__(
        self, precision: Precision, colour: Colour, dtype: DTypeLike = np.uint8, skip: Container[str] = ()
    ) -> None:
        self.colour, self.skip, self.dtype = colour, skip, np.dtype(dtype)
        self.curves = lru_cache(4)(partial(gamma_table, precision, dtype))

    def run(self, view: Viewfinder, gains: np.ndarray) -> np.ndarray:
        """A new (rows, columns, 3) image, given codes of `gain`."""
        view.record("balance", self.colour.balanced, self.colour.apply_gains(view, gains))
        return self.finish(view, gains)

    def finish(self, view: Viewfinder, gains: np.ndarray) -> np.ndarray:
        """The same from what `colour.balanced` holds; `gains` only pick the matrix."""
        colour, sensor = self.colour, view.sensor
        ccm = None if "matrix" in self.skip else sensor.ccm_for(gains, lux_of(view.metadata))
        curve = self.curves(_STRAIGHT if "gamma" in self.skip else sensor.gamma)
        view.record("matrix", colour.linear, colour.apply_matrix(ccm))
        image = np.empty((*view.valid.shape, 3), self.dtype)
        apply_curve(colour.linear, curve, image.ravel())
        view.record("gamma", image)
        return image


def develop(
    frame: Frame, gains: np.ndarray, bits: int, precision: Precision, skip: Container[str] = ()
) -> np.ndarray:
    """The frame at full size, rendered in bands so that no more than two images of that size exist."""
    if bits not in (8, 16):
        raise IspError(f"{bits} bits a channel. Give 8 or 16.")
    # At full size a lone clipped sample may be a star, and the picture should show what the sensor gave.
    front_end = FrontEnd(precision, select("numba"), shading="shading" not in skip, mend=False)
    view = front_end.run(frame, size=frame.size)
    width, height = frame.size
    rows = min(max(_BAND_PIXELS // width, 1), height)
    renderer = Renderer(precision, Colour(precision, rows * width), f"uint{bits}", skip)
    image = np.empty((height, width, 3), renderer.dtype)
    for y in [*range(0, height - rows, rows), height - rows]:
        band = replace(view, planes=view.planes[:, y : y + rows].copy(), valid=view.valid[y : y + rows])
        image[y : y + rows] = renderer.run(band, gains)
    return image


def to_aspect(image: np.ndarray, frame_size: Size) -> np.ndarray:
    """Stretch a viewfinder-sized picture back to its frame's shape, for people to look at."""
    rows, columns = image.shape[:2]
    scale = max(rows, columns) / max(frame_size)
    size = tuple(max(round(side * scale), 1) for side in frame_size)
    if size == (columns, rows):
        return image
    import cv2

    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)
