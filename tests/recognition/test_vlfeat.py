"""Dense SIFT against VLFeat's, on real photographs."""

import ctypes
import os
from ctypes import POINTER, c_double, c_float, c_int, c_void_p

import numpy as np
import pytest

from tests.photographs import scene
from tests.recognition.patches import RADII, both_precisions, centres, describe, unit_rows


class DsiftFilter(ctypes.Structure):
    """The start of VlDsiftFilter, whose getters are inline and so not in the library."""

    _fields_ = (
        ("size_steps_bounds_geometry", c_int * 13),
        ("flat_window", c_int),
        ("window_size", c_double),
        ("count", c_int),
        ("length", c_int),
        ("keypoints", POINTER(c_double)),
        ("descriptors", POINTER(c_float)),
    )


@pytest.fixture(scope="module")
def vlfeat():
    try:
        library = ctypes.CDLL("libvl.so.1")
    except OSError:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no VLFeat; install libvlfeat-dev")
    library.vl_dsift_new_basic.restype = POINTER(DsiftFilter)
    library.vl_dsift_process.argtypes = c_void_p, c_void_p
    return library


def dense_sift(vlfeat, grey, radius):
    """With VLFeat's own Gaussian window, at our patches' centres."""
    (height, width), image = grey.shape, np.ascontiguousarray(grey, np.float32)
    handle = vlfeat.vl_dsift_new_basic(width, height, 1, radius // 2)
    vlfeat.vl_dsift_process(handle, image.ctypes.data)
    found = handle.contents
    x, y = np.ctypeslib.as_array(found.keypoints, (found.count, 4)).T[:2]
    ours = np.isin(x, centres(width, 10)) & np.isin(y, centres(height, 10))
    descriptors = np.ctypeslib.as_array(found.descriptors, (found.count, found.length))[ours]
    vlfeat.vl_dsift_delete(handle)
    return descriptors


@pytest.fixture(scope="module", params=["pagoda", "flower"])
def photograph(request, vlfeat):
    """Its name, its planes, and VLFeat's descriptors for each radius."""
    planes = scene(request.param)[::3, ::3].transpose(2, 0, 1)
    grey = np.sqrt((planes[0] + 2 * planes[1] + planes[2]) / 4)
    return request.param, planes, [dense_sift(vlfeat, grey, radius) for radius in RADII]


@both_precisions
def test_the_median_cosine_is_at_least_095(photograph, precision):
    name, planes, theirs = photograph
    ours = np.split(describe("sift", planes, precision), 3)
    for radius, got, wanted in zip(RADII, ours, theirs, strict=True):
        # A patch that we call flat counts as a cosine of 0.
        cosine = np.median((unit_rows(got) * unit_rows(wanted)).sum(axis=1))
        print(f"{name}, {precision}, radius {radius}: {cosine:.4f}")
        assert cosine >= 0.95
