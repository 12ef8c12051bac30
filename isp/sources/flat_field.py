"""What a shot of an evenly lit surface says about lens shading."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from isp.errors import IspError
from isp.frame import Frame, Size
from isp.sources.linear import LinearImage
from isp.sources.readout import squared_radius

_LONGEST = 48  # cells: shading is smooth, and noise averages out
_DARKEST_CENTRE, _LARGEST_STEP = 0.05, 1.25


@dataclass(frozen=True, eq=False)
class FlatField:
    response: np.ndarray  # (rows, columns, 3); 1 at the centre
    frame_size: Size

    @staticmethod
    def of(frame: Frame) -> "FlatField":
        image = LinearImage.of(frame, _LONGEST)
        rows, columns = image.valid.shape
        centre = image.rgb[(rows - 1) // 2 : rows // 2 + 1, (columns - 1) // 2 : columns // 2 + 1].mean(
            axis=(0, 1)
        )
        if centre.max() < _DARKEST_CENTRE or image.rgb.min() <= 0 or image.rgb.max() > 0.98:
            raise IspError(
                f"{frame.name}: too dark or clipped for a flat frame. Expose it to about half the range."
            )
        if max(np.abs(np.diff(np.log(image.rgb), axis=axis)).max() for axis in (0, 1)) > np.log(
            _LARGEST_STEP
        ):
            raise IspError(f"{frame.name}: a flat frame with detail in it. Shoot a diffuser or a plain wall.")
        return FlatField(image.rgb / centre, frame.size)

    def corrected(self, image: LinearImage) -> LinearImage:
        if image.frame_size != self.frame_size:
            raise IspError("its size is not the flat frame's. Take both in the same mode.")
        return replace(image, rgb=image.rgb / cv2.resize(self.response, image.valid.shape[::-1]))

    def corner_loss(self) -> np.ndarray:
        """The `Readout.shading` that fits best."""
        radius = squared_radius(*self.response.shape[:2])[..., None]
        return ((1 - self.response) * radius).sum(axis=(0, 1)) / np.square(radius).sum()
