import numpy as np
import pytest

from isp.errors import IspError
from isp.precision import Precision
from isp.recognition.normalise import feature_names, normalisers
from tests.backends import C_BACKENDS, needs_c
from tests.definitions import setup_of, through, view_of
from tests.recognition.patches import both_precisions, picture

CAST = np.reshape([0.5, 1, 0.8], (3, 1, 1))


def corrected(feature, planes, precision="fixed", backend="auto"):
    precision = Precision.load(precision)
    (stage,) = normalisers([feature], setup_of(precision, backend))
    through([stage], view_of(planes, precision))
    return stage.image.reshape(planes.shape) / precision.one("balanced")


@both_precisions
@pytest.mark.parametrize(
    ("feature", "light"),
    [
        ("sift", lambda planes: planes.mean(axis=(1, 2))),
        ("sift@none", lambda planes: np.ones(3)),
        ("sift@max-rgb", lambda planes: planes.max(axis=(1, 2))),
        ("sift@local-gray-world:region=320", lambda planes: planes.mean(axis=(1, 2))),
        ("sift@local-shades-of-gray:region=320,p=2", lambda planes: np.sqrt((planes**2).mean(axis=(1, 2)))),
    ],
)
def test_the_image_is_balanced_on_the_light_with_its_mean_green_at_an_eighth(feature, light, precision):
    planes = picture() * CAST
    expected = planes / (light(planes) / light(planes)[1])[:, None, None] / (8 * planes[1].mean())
    np.testing.assert_allclose(corrected(feature, planes, precision), np.minimum(expected, 1), atol=1e-3)


@pytest.mark.parametrize("correction", ["gray-edge", "local-gray-world", "local-max-rgb", "local-gray-edge"])
def test_a_cast_and_two_stops_less_change_nothing(correction):
    plain, cast = (corrected(f"sift@{correction}", planes) for planes in (picture(), picture() * CAST / 4))
    assert np.abs(plain - cast).mean() < 3e-4


@needs_c
@pytest.mark.parametrize("correction", ["local-shades-of-gray", "local-gray-edge"])
def test_c_and_numba_correct_alike(correction):
    wanted = corrected(f"sift@{correction}", picture() * CAST, backend="numba")
    for backend in C_BACKENDS:
        np.testing.assert_array_equal(
            corrected(f"sift@{correction}", picture() * CAST, backend=backend), wanted
        )


def test_names_are_split_between_features_only():
    text = "C_SIFT, rgb-sift@local-grey-edge:n=1, p=5,colour"
    assert feature_names(text) == ["c-sift", "rgb-sift@local-gray-edge:n=1,p=5", "colour"]


@pytest.mark.parametrize(
    ("correction", "cause"),
    [
        ("", "no correction"),
        ("mine.py:light", "no correction"),
        ("local-none", "no correction"),
        ("gray-world:region=40", "no parameter"),
        ("local-max-rgb:region=2", "8 to 320"),
    ],
)
def test_a_bad_correction_is_refused(correction, cause):
    with pytest.raises(IspError, match=cause):
        corrected(f"sift@{correction}", picture())
