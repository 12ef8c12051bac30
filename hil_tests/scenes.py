"""What must be in front of the lens, and where in the picture the checks look."""

from typing import NamedTuple

import numpy as np

from isp.frame import Frame
from isp.stages.unpack import samples_of

SCENES = {
    "capped": "the lens capped",
    "lit": "any still scene in steady light",
    "card": "a grey card filling the view in steady light, with red in the top left corner",
    "chart": "a 24-patch ColorChecker in steady, even light, over half of the view's width",
}


class Region(NamedTuple):
    """Shares of the picture, as it is without hflip and vflip."""

    left: float
    top: float
    right: float
    bottom: float

    def of(self, picture: np.ndarray, frame: Frame, step: int = 1) -> np.ndarray:
        """Return this part of `frame`'s mosaic, or of a picture of it. Its edges are multiples of `step`."""
        rows = _span(self.top, self.bottom, picture.shape[0], frame.window.vflip, step)
        return picture[rows, _span(self.left, self.right, picture.shape[1], frame.window.hflip, step)]


WHOLE, CARD, RED = Region(0, 0, 1, 1), Region(0.25, 0.45, 0.75, 0.85), Region(0, 0, 0.125, 0.125)


def provides(scene: str | None, needed: str) -> bool:
    return scene == needed or (needed == "lit" and scene in ("card", "chart"))


def shares(frame: Frame, region: Region = CARD) -> list[np.ndarray]:
    """Return the samples of R, Gr, Gb and B, with black at 0 and white at 1. None is cut off at black."""
    mosaic, order = region.of(samples_of(frame), frame, 2), frame.layout.order or ""
    red = order.index("R")
    sites = red, red ^ 1, red ^ 2, red ^ 3
    return [
        (mosaic[site // 2 :: 2, site % 2 :: 2].astype(np.float32) - black) / (white - black)
        for site, black, white in zip(sites, frame.black, frame.white, strict=True)
    ]


def means(frame: Frame, region: Region = CARD) -> np.ndarray:
    return np.array([channel.mean(dtype=np.float64) for channel in shares(frame, region)])


def signal(frame: Frame) -> float:
    """Return the mean green in the middle of the picture."""
    return float(means(frame)[1:3].mean())


def _span(start: float, end: float, length: int, flipped: bool, step: int) -> slice:
    first, last = (
        int(share * length / step) for share in ((1 - end, 1 - start) if flipped else (start, end))
    )
    return slice(first * step, max(last, first + 1) * step)
