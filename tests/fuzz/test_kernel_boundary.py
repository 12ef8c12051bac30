"""Arrays of any type, strides and size, on their way to kernels that check no bounds."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import isp
from tests.backends import every_backend
from tests.definitions import bilinear
from tests.photographs import SENSOR, scene, shoot

DTYPES = [
    "u1",
    "u2",
    "u2",
    "u2",
    ">u2",
    "i2",
    "u4",
    "i8",
    "f2",
    "f4",
    ">f4",
    "f8",
    "c8",
    "?",
    "O",
    "U2",
    "m8[s]",
]
many = settings(max_examples=90)


def misaligned(array):
    memory = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    memory[...] = array
    return memory


LAYOUTS = {
    "plain": lambda a: a,
    "fortran": np.asfortranarray,
    "reversed": np.flip,
    "every other": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "broadcast": lambda a: np.broadcast_to(a[:1], a.shape),
    "misaligned": lambda a: a if a.dtype.hasobject else misaligned(a),
}
any_shape = st.lists(st.integers(0, 37), min_size=1, max_size=3).map(tuple)


@st.composite
def arrays(draw, shapes):
    values = np.random.default_rng(draw(st.integers(0, 9))).integers(0, 100, draw(shapes | any_shape))
    return LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](values.astype(draw(st.sampled_from(DTYPES))))


@every_backend
@many
@given(mosaic=arrays(st.just((5, 36))), out=st.none() | arrays(st.just((5, 36, 3))))
def test_demosaic_is_right_or_refuses(backend, mosaic, out):
    with suppress(isp.IspError):
        rgb = isp.demosaic(mosaic, "GRBG", out, backend=backend)
        wanted = np.floor(bilinear(mosaic.astype(float), "GRBG") + 0.5)
        np.testing.assert_array_equal(rgb, np.moveaxis(wanted, 0, -1))


@every_backend
@many
@given(x=arrays(st.just((2, 35))), y=arrays(st.just((9, 35))))
def test_chi2_is_right_or_refuses(backend, x, y):
    with suppress(isp.IspError):
        distances = isp.chi2_distances(x, y, backend=backend)
        a, b = x.astype(float)[:, None], y.astype(float)
        np.testing.assert_allclose(distances, ((a - b) ** 2 / np.maximum(a + b, 1)).sum(axis=2), rtol=1e-5)


@pytest.fixture(scope="module", params=["auto", "numba"])
def pipeline(request):
    return isp.Pipeline(backend=request.param)


@many
@given(
    name=st.sampled_from(["SRGGB10", "SRGGB8", "SRGGB10_CSI2P", "SRGGB12_CSI2P", "RGGB_PISP_COMP1", None]),
    pixels=arrays(st.sampled_from([(6, 16), (6, 32), (6, 16, 3)])),
    size=st.just((16, 6)) | st.tuples(st.integers(-1, 40), st.integers(-1, 40)),
)
def test_a_frame_changed_by_hand_runs_as_a_new_one_or_is_refused(pipeline, name, pixels, size):
    sound = np.zeros((6, 32) if name else (6, 16, 3), np.uint8 if name else np.uint16)
    frame = replace(isp.Frame.from_array(sound, name, size=(16, 6), black=4), pixels=pixels, size=size)
    try:
        view = pipeline.front_end(frame)
    except isp.IspError:
        return
    anew = isp.Frame.from_array(pixels.copy(), name, size=size, black=4)
    np.testing.assert_array_equal(view.viewfinder.planes, pipeline.front_end(anew).viewfinder.planes)


def test_a_mosaic_reshaped_under_its_frame_is_refused(pipeline):
    mosaic = np.zeros((48, 64), np.uint16)
    frame = isp.Frame.from_array(mosaic, "SRGGB12", SENSOR)
    mosaic.resize((4, 4), refcheck=False)
    with pytest.raises(isp.IspError, match="no longer fit 64x48 SRGGB12"):
        pipeline.process(frame)


def with_image(view, **members):
    return view.changed(viewfinder=view.viewfinder._replace(**members))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda view: None,
        lambda view: view.viewfinder.planes,
        lambda view: with_image(view, planes=view.viewfinder.planes[:, :100].copy()),
        lambda view: with_image(view, planes=view.viewfinder.planes[:, :100].copy(), valid=view.valid[:100]),
        lambda view: with_image(view, planes=view.viewfinder.planes[:, ::-1]),
        lambda view: with_image(view, valid=view.valid.astype(int)),
        lambda view: isp.Pipeline(precision="float").front_end(shoot(scene("trees"))),
    ],
)
def test_later_stages_refuse_what_is_not_their_viewfinder(pipeline, spoil):
    view = spoil(pipeline.front_end(shoot(scene("trees"))))
    for stage in pipeline.recognise, pipeline.estimate, lambda view: pipeline.render(view, (1, 1, 1)):
        with pytest.raises(isp.IspError, match="front_end"):
            stage(view)


def test_a_recognition_of_another_shape_of_frame_is_refused(pipeline):
    recognition = pipeline.recognise(pipeline.front_end(shoot(scene("trees"))))
    portrait = pipeline.front_end(shoot(scene("trees").transpose(1, 0, 2)))
    with pytest.raises(isp.IspError, match="shape of frame"):
        pipeline.estimate(portrait, recognition)
    with pytest.raises(isp.IspError, match="not a recognition"):
        pipeline.estimate(portrait, {"sky": 1})


@pytest.mark.parametrize(
    "gains",
    [None, 2, "123", (1, 1), (1, 1, 1, 1), (1, -1, 1), (1, np.nan, 1), (1, 1j, 1), np.eye(3), (10**400,) * 3],
)
def test_anything_but_three_gains_is_refused(pipeline, gains):
    frame = isp.Frame.from_array(np.full((4, 4), 900, np.uint16), "SRGGB12", SENSOR)
    with pytest.raises(isp.IspError, match="three finite numbers"):
        pipeline.render(pipeline.front_end(frame), gains)
    with pytest.raises(isp.IspError, match="three finite numbers"):
        pipeline.develop(frame, gains)
