"""What an image's ICC profile says about its colours. Little CMS, through Pillow, does the arithmetic."""

import io
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

_PROBES = np.moveaxis(np.indices((5, 5, 5), np.uint8), 0, -1).reshape(1, -1, 3) * np.uint8(60)
_GREY = np.full((1, 1, 3), 128, np.uint8)
_LINEAR_GREY = 188  # half of white, in sRGB
_ALIKE = 3  # codes, by which the makers' sRGB profiles differ


class Profile(NamedTuple):
    """An RGB colour space. `transform` is None for sRGB itself."""

    transform: Any = None
    is_linear: bool = False

    def to_srgb(self, pixels: np.ndarray) -> np.ndarray:
        """Return uint8 or uint16 RGB in sRGB. Pillow converts at 8 bits, and clips to sRGB's gamut."""
        if self.transform is None:
            return pixels
        from PIL import Image

        shallow = (
            pixels if pixels.dtype == np.uint8 else (pixels // 257 + (pixels % 257 > 128)).astype(np.uint8)
        )
        return np.asarray(Image.fromarray(shallow).point(self.transform))


@lru_cache(maxsize=8)
def read_profile(icc: bytes) -> Profile | None:
    """Return None for a profile that is damaged or not for RGB, which viewers ignore too."""
    from PIL import ImageCms

    with suppress(ImageCms.PyCMSError):
        profile = Profile(
            ImageCms.buildTransform(io.BytesIO(icc), ImageCms.createProfile("sRGB"), "RGB", "RGB")
        )
        if np.abs(profile.to_srgb(_PROBES) - _PROBES.astype(int)).max() <= _ALIKE:
            return Profile()
        return profile._replace(is_linear=abs(int(profile.to_srgb(_GREY)[0, 0, 1]) - _LINEAR_GREY) <= _ALIKE)
    return None
