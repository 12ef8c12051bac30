import warnings

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import isp
from isp.layout import ORDERS
from isp.sensor.srgb import to_display
from isp.sources.dataset import Dataset
from tests.backends import every_backend
from tests.definitions import bilinear, malvar, site_colours

MOSAIC = np.random.default_rng(0).integers(0, 65536, (38, 70), np.uint16)
MOSAIC.flags.writeable = False


def defined(mosaic, order):
    return np.floor(bilinear(mosaic, order) + 0.5).transpose(1, 2, 0)


@every_backend
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("low", "high"), [(0, 3), (65533, 65536), (0, 65536)])
def test_it_is_bilinear_mirrored_and_rounded_half_up(backend, order, low, high):
    rng = np.random.default_rng(low)
    for shape in [(2, 2), (3, 2), (2, 3), (5, 17), (4, 18), (3, 19), (6, 33), (7, 34), (9, 131)]:
        mosaic = rng.integers(low, high, shape, np.uint16)
        assert_array_equal(isp.demosaic(mosaic, order, backend=backend), defined(mosaic, order))


@every_backend
@pytest.mark.parametrize("order", ORDERS)
def test_it_agrees_with_opencv_away_from_the_border(backend, order):
    peer = cv2.cvtColor(MOSAIC, getattr(cv2, f"COLOR_Bayer{order}2RGB"))
    difference = isp.demosaic(MOSAIC, order, backend=backend).astype(int) - peer
    assert np.abs(difference[1:-1, 1:-1]).max() <= 1


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("low", "high"), [(0, 3), (65533, 65536), (0, 65536)])
def test_malvar_is_the_published_filters_mirrored_rounded_and_saturated(order, low, high):
    rng = np.random.default_rng(low)
    for shape in [(2, 2), (3, 2), (2, 3), (4, 5), (5, 17), (6, 33), (9, 131)]:
        mosaic = rng.integers(low, high, shape, np.uint16)
        expected = np.floor(malvar(mosaic, order) + 0.5).clip(0, 65535).transpose(1, 2, 0)
        assert_array_equal(isp.demosaic(mosaic, order, method="malvar"), expected)


@pytest.mark.parametrize("order", ORDERS)
def test_malvar_agrees_with_colour_demosaicing_away_from_the_border(order):
    with warnings.catch_warnings(action="ignore"):
        library = pytest.importorskip("colour_demosaicing")
        peer = library.demosaicing_CFA_Bayer_Malvar2004(MOSAIC.astype(float), order).clip(0, 65535)
    assert np.abs(isp.demosaic(MOSAIC, order, method="malvar") - peer)[2:-2, 2:-2].max() <= 0.5


def test_malvar_gains_4_db_on_photographs(data):
    gains = []
    for row in Dataset.open(data / "scenes").split("test")[::10]:
        photograph = to_display(row.read().pixels / 65535)
        mosaic = np.take_along_axis(photograph, site_colours("RGGB", photograph.shape)[..., None], 2)[..., 0]
        pictures = (isp.demosaic(mosaic, "RGGB", method=method) for method in ("bilinear", "malvar"))
        plain, better = (cv2.PSNR(picture.clip(0, 255).astype(np.uint8), photograph) for picture in pictures)
        gains.append(better - plain)
    assert np.mean(gains) > 4


def test_an_unknown_method_lists_the_choices():
    for call in lambda: isp.demosaic(MOSAIC, "RGGB", method="ahd"), lambda: isp.Pipeline(demosaic="ahd"):
        with pytest.raises(isp.IspError, match=r"'ahd'\. Use bilinear, malvar"):
            call()


@every_backend
@pytest.mark.parametrize(
    "mosaic",
    [
        MOSAIC[::-1, 1::2],
        MOSAIC.T,
        MOSAIC.astype(">u2"),
        MOSAIC.astype(np.uint8),
        np.frombuffer(b"\0" + MOSAIC.tobytes(), np.uint16, offset=1).reshape(MOSAIC.shape),
    ],
    ids=["strided", "transposed", "big-endian", "bytes", "misaligned"],
)
def test_any_memory_layout_is_read_into_out(backend, mosaic):
    out = np.empty((*mosaic.shape, 3), np.uint16)
    assert isp.demosaic(mosaic, "grbg", out, backend=backend) is out
    assert_array_equal(out, defined(mosaic, "GRBG"))


@pytest.mark.parametrize(
    "mosaic",
    [MOSAIC / 2, MOSAIC.astype(np.int32), MOSAIC[0], MOSAIC[:1], MOSAIC[..., None], None, [[1, 2], [3]]],
    ids=["float", "int32", "flat", "one-row", "three-axes", "none", "ragged"],
)
def test_what_is_not_a_mosaic_is_refused(mosaic):
    with pytest.raises(isp.IspError, match=r"Give uint16 \(H, W\)"):
        isp.demosaic(mosaic, "RGGB")


@pytest.mark.parametrize("order", ["RGBG", "", None])
def test_an_unknown_order_lists_the_choices(order):
    with pytest.raises(isp.IspError, match="RGGB, GRBG, GBRG, BGGR"):
        isp.demosaic(MOSAIC, order)


def test_an_unfit_out_is_refused():
    memory = np.zeros((4, 12, 3), np.uint16)
    mosaic, frozen = memory.ravel()[:24].reshape(4, 6), np.zeros((4, 6, 3), np.uint16)
    frozen.flags.writeable = False
    overlapping, strided = memory.reshape(2, 4, 6, 3)[0], memory.copy()[:, ::2]
    for out in (memory.copy(), frozen.astype(np.int16), frozen.tolist(), frozen, overlapping, strided):
        with pytest.raises(isp.IspError, match=r"^out "):
            isp.demosaic(mosaic, "RGGB", out)
