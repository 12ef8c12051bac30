"""The colour matrix and the daylight white that LibRaw has for a camera."""

from typing import Any

import numpy as np

_SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def stated_colour(raw: Any) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The matrix to sRGB and the response to daylight, from the file or from LibRaw's list of cameras."""
    ccm, daylight_gains = raw.color_matrix[:, :3], np.array(raw.daylight_whitebalance[:3])
    if ccm.any():
        return ccm, 1 / daylight_gains if daylight_gains.all() else None
    srgb_to_camera = raw.rgb_xyz_matrix[:3] @ _SRGB_TO_XYZ
    daylight = srgb_to_camera.sum(axis=1)
    if daylight.min() > 0:
        return np.linalg.pinv(srgb_to_camera / daylight[:, None]), daylight
    return None, None


def rendered_matrix(raw: Any) -> np.ndarray | None:
    """The matrix that LibRaw renders a mosaic with, or None if it uses none. This overwrites the mosaic.

    For some cameras LibRaw keeps a matrix that rawpy does not show. So three bands of grey, each tinted
    with one of the sensor's colours, are rendered with and without it.
    """
    import rawpy

    mosaic, colours = raw.raw_image_visible, raw.raw_colors_visible
    colours = np.where(colours == 3, 1, colours)  # the second green
    bands = np.arange(len(mosaic))[:, None] * 3 // len(mosaic)
    # The tint is slight, so that no entry within the limits of a matrix makes a band clip.
    mosaic[:] = np.where(colours == bands, raw.white_level * 9 // 32, raw.white_level // 4)
    linear = {"gamma": (1, 1), "no_auto_bright": True, "output_bps": 16, "half_size": True, "user_flip": 0}
    spaces = rawpy.ColorSpace.raw, rawpy.ColorSpace.sRGB
    try:
        images = [raw.postprocess(output_color=space, user_wb=[1] * 4, **linear) for space in spaces]
    except rawpy.LibRawError:  # The pixels are still good.
        return None
    camera, srgb = (image[np.array([1, 3, 5]) * len(image) // 6, image.shape[1] // 2] for image in images)
    if np.array_equal(camera, srgb):
        return None
    return np.linalg.lstsq(camera.astype(float), srgb.astype(float), rcond=None)[0].T
