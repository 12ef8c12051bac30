import numpy as np
import pytest

from isp.errors import IspError
from isp.frame import Frame
from isp.io.images import to_aspect
from isp.pipeline import Pipeline
from isp.precision import Precision
from isp.sensor.description import Sensor
from isp.stages.balance import Balance
from isp.stages.gamma import Gamma, gamma_table
from isp.stages.matrix import ColourMatrix
from tests.definitions import bilinear, malvar, setup_of, srgb, through, view_of

CCM = np.array([[1.7, -0.5, -0.2], [-0.3, 1.6, -0.3], [0.0, -0.6, 1.6]])
GAINS = np.array([1.875, 1, 1.5])


@pytest.fixture(params=["fixed", "float"])
def precision(request):
    return Precision.load(request.param)


def render(view, precision, stages=None):
    view.gains = precision.quantise(GAINS, "gain", np.int64)
    return through(stages or rendering(precision), view).picture


def rendering(precision):
    setup = setup_of(precision)
    return [stage(setup) for stage in (Balance, ColourMatrix, Gamma)]


def defined(planes, ccm=CCM):
    return srgb(np.minimum(planes.transpose(1, 2, 0) * GAINS, 1) @ ccm.T)


@pytest.mark.parametrize(("dtype", "top"), [(np.uint8, 255), (np.uint16, 65535)])
def test_the_gamma_table_is_the_srgb_formula(dtype, top):
    table = gamma_table(False, Precision().formats["linear"], np.dtype(dtype))
    assert np.abs(table[:-1] - top * srgb(np.arange(2**14 - 1) / 2**14)).max() < 0.52
    assert table[-1] == top


@pytest.mark.parametrize("ccm", [CCM, None], ids=["matrix", "none"])
def test_rendering_is_gains_matrix_and_gamma(precision, ccm):
    planes = np.random.default_rng(0).random((3, 40, 50)) ** 2
    view = view_of(planes, precision, ccm)
    expected = 255 * defined(planes, np.eye(3) if ccm is None else ccm)
    assert np.abs(render(view, precision) - expected).max() < 1
    assert view.saturations["balance"] == (planes.T * GAINS > 1).sum()


@pytest.mark.parametrize("rows", [{}, {"balanced": {"fraction": 12}, "linear": {"fraction": 12}}])
def test_clipped_highlights_are_neutral(precision, rows):
    precision = precision.with_rows(**rows)
    # Partly clipped pixels average to less than white, where the gains alone would make them pink.
    planes = np.tile([1, 0.8, 0.6, 0.3], (3, 1, 1))
    image = render(view_of(planes, precision, CCM, np.zeros((1, 4), bool)), precision)
    assert np.abs(image - 255 * srgb(planes.transpose(1, 2, 0))).max() < 1
    assert (image[0, 0] == 255).all()


def test_an_image_outlives_the_next(precision):
    stages = rendering(precision)
    white, black = (
        render(view_of(np.full((3, 2, 2), level), precision), precision, stages) for level in (1, 0)
    )
    assert (white == 255).all() and not black.any()


@pytest.mark.parametrize(("shape", "bits"), [((3, 2), 8), ((301, 457), 8), ((301, 457), 16)])
@pytest.mark.parametrize("method", [bilinear, malvar])
def test_developing_renders_the_full_size_demosaic(precision, shape, bits, method):
    mosaic = np.random.default_rng(0).integers(64, 1023, shape, np.uint16)
    frame = Frame.from_array(mosaic, "SGBRG10", Sensor(ccm=CCM), black=64)
    image = Pipeline(precision=precision, skip="defects,exposure,tone", demosaic=method.__name__).develop(
        frame, GAINS, bits
    )
    assert image.dtype == f"uint{bits}"
    error = np.abs(image / (2**bits - 1) - defined(np.clip(method(mosaic - 64, "GBRG") / 959, 0, 1)))
    assert error.max() < 1 / 255 and np.median(error) < {8: 0.5 / 255, 16: 2**-13}[bits]


def test_other_depths_are_refused():
    frame = Frame.from_array(np.ones((2, 2, 3)))
    with pytest.raises(IspError, match="8 or 16"):
        Pipeline().develop(frame, GAINS, 12)


@pytest.mark.parametrize(
    ("frame_size", "shape"), [((640, 480), (240, 320)), ((1920, 1080), (180, 320)), ((9000, 2), (1, 320))]
)
def test_pictures_get_their_frames_shape_back(frame_size, shape):
    picture = to_aspect(np.full((240, 320, 3), 77, np.uint8), frame_size)
    assert picture.shape == (*shape, 3) and (picture == 77).all()
