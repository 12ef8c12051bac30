import numpy as np
import pytest

import isp
from isp.awb.estimators import TYPICAL
from isp.metrics import angular_error
from tests.awb.views import FIXED, FLOAT, LIGHT, estimator_of, light_of, light_under, measured, scene

SPECS = [spec for specs in TYPICAL.values() for spec in specs]


@pytest.mark.parametrize("spec", SPECS)
def test_fixed_follows_float(spec):
    assert angular_error(light_of(spec, scene()), light_of(spec, scene(), FLOAT)) < 0.05


@pytest.mark.parametrize("spec", SPECS)
def test_two_stops_darker_gives_the_same_light(spec):
    assert angular_error(light_of(spec, scene() / 2), light_of(spec, scene() / 8)) < 0.1


@pytest.mark.parametrize("spec", SPECS)
def test_what_invalid_pixels_hold_changes_nothing(spec):
    valid = np.ones((240, 320), bool)
    valid[100:161, 42:133] = valid[::50, ::70] = False
    blanked, clipped = (np.where(valid, scene(), value) for value in (0, 1))
    assert light_of(spec, blanked, valid=valid).tolist() == light_of(spec, clipped, valid=valid).tolist()


@pytest.mark.parametrize("precision", [FIXED, FLOAT], ids=["fixed", "float"])
@pytest.mark.parametrize("spec", SPECS)
def test_a_flat_frame_with_a_hole_gives_its_colour(spec, precision):
    valid = np.ones((320, 240), bool)
    valid[100:150, 50:90] = False
    planes = 0.5 * LIGHT[:, None, None] * valid
    assert angular_error(light_of(spec, planes, precision, valid), LIGHT) < 0.01


@pytest.mark.parametrize("spec", SPECS)
def test_an_estimator_keeps_no_state_between_frames(spec):
    estimator, portrait = estimator_of(spec), scene().transpose(0, 2, 1)
    first = light_under(estimator, measured(scene()))
    light_under(estimator, measured(portrait))
    light_under(estimator, measured(scene()[::-1], valid=scene()[1] < 0.3))
    assert light_under(estimator, measured(scene())).tolist() == first.tolist()


@pytest.mark.parametrize(
    "spec, family",
    [
        *((spec, family) for family, specs in TYPICAL.items() for spec in specs),
        ("shades-of-gray:p=1", "gray-world"),
        ("Shades-of-Grey: P = inf", "max-rgb"),
        ("gray-edge:n=0", "gray-world"),
        ("GRAY-EDGE:n=0,p=4,sigma=0", "shades-of-gray"),
    ],
)
def test_the_family_follows_the_parameters(spec, family):
    assert estimator_of(spec).family == family


@pytest.mark.parametrize(
    "short, full", [("gray-edge", "gray-edge:n=1,p=1,sigma=6"), ("shades-of-gray", "shades-of-gray:p=5")]
)
def test_defaults(short, full):
    assert light_of(short, scene()).tolist() == light_of(full, scene()).tolist()


@pytest.mark.parametrize("precision", ["fixed", "float"])
@pytest.mark.parametrize("level", [0, 20000])
def test_manual_gains_are_scaled_to_a_smallest_of_one_even_in_the_dark(precision, level):
    pipeline = isp.Pipeline("manual:r=2,b=0.5", precision=precision, preview=False)
    view = pipeline.front_end(isp.Frame.from_array(np.full((24, 32, 3), level, np.uint16)))
    assert pipeline.estimate(view).gains == pytest.approx((4, 2, 1))
    assert not pipeline.refine


@pytest.mark.parametrize(
    "spec, words",
    [
        ("grayworld", "gray-world, max-rgb, shades-of-gray, gray-edge, .*file.py:function"),
        (None, "name, or a function"),
        ("max-rgb:p=2", "It has none"),
        ("gray-edge:q=2", "n=…, p=…, sigma=…"),
        ("gray-edge:n=3", "0, 1 or 2"),
        ("gray-edge:sigma=-1", "0 to 40"),
        ("gray-edge:p=1,p=2", "twice"),
        ("shades-of-gray:p=nan", "from 1 to inf"),
        ("shades-of-gray:p", "from 1 to inf"),
        ("manual:r=2", "manual:r=…,b=…"),
        ("manual:r=0,b=1", "above 0"),
        ("manual:r=17,b=1", "within 15.99"),
        ("learned:weights=no,such.npz", "no,such.npz: No such file"),
    ],
)
def test_a_bad_spec_names_the_way_out(spec, words):
    with pytest.raises(isp.IspError, match=words):
        estimator_of(spec)
