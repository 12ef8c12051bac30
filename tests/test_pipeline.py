import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isp
from isp.metrics import angular_error
from tests.backends import C_BACKENDS, needs_c
from tests.photographs import CCM, DAYLIGHT, SENSOR, scene, shoot
from tests.tunings import ALGORITHMS


@pytest.fixture(scope="module")
def pipeline():
    return isp.Pipeline()


def flat(code, shape=(48, 64)):
    return isp.Frame.from_array(np.full(shape, code, np.uint16), "SRGGB12", SENSOR)


def every_stage(frame, **options):
    taps = {}
    result = isp.Pipeline(**options, probe=lambda name, output: taps.update({name: output.copy()})).process(
        frame
    )
    return taps, result.as_dict() | {"backend": None}


def assert_backends_agree(frame, **options):
    wanted_taps, wanted = every_stage(frame, **options, backend="numba")
    for backend in C_BACKENDS:
        taps, result = every_stage(frame, **options, backend=backend)
        assert result == wanted
        assert list(taps) == list(wanted_taps)
        for name, output in taps.items():
            np.testing.assert_array_equal(output, wanted_taps[name], name)


def noise(shape):
    return isp.Frame.from_array(
        np.random.default_rng(0).integers(0, 4096, shape, np.uint16), "SGBRG12", SENSOR
    )


@needs_c
@pytest.mark.parametrize("model", ["default", "paper"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: shoot(scene("pagoda")),
        lambda: shoot(scene("trees")[:291, :1277]),
        lambda: shoot(scene("pagoda").transpose(1, 0, 2)),
        lambda: noise((2, 2)),
        lambda: noise((7, 3)),
        lambda: flat(0),
        lambda: flat(4095),
    ],
    ids=["photograph", "odd", "portrait", "tiny", "thin", "black", "white"],
)
def test_c_and_numba_agree_bit_for_bit_at_every_stage(make, model):
    assert_backends_agree(make(), model=model)


@needs_c
@pytest.mark.parametrize("awb", ["shades-of-gray", "gray-edge", "learned", "bayes"])
def test_c_and_numba_agree_under_every_estimator_and_a_tuning(awb):
    assert_backends_agree(shoot(scene("pagoda"), sensor=isp.Sensor.from_dict(ALGORITHMS)), awb=awb)


def test_trees_are_found_and_pull_the_light_back(pipeline):
    result = pipeline.process(shoot(scene("trees")))
    assert result.categories["foliage"].refined
    assert not result.categories["sky"].detected
    assert angular_error(result.illuminant, DAYLIGHT) < 0.6 * angular_error(
        result.initial_illuminant, DAYLIGHT
    )


def test_trees_under_a_lamp_are_not_dragged_to_daylight(pipeline):
    lamp = (0.95, 1.0, 0.33)
    result = pipeline.process(shoot(scene("trees"), lamp))
    assert angular_error(result.illuminant, lamp) < angular_error(result.initial_illuminant, lamp) + 1


@pytest.mark.parametrize(
    "colour", [(0.1, 0.4, 0.1), (0.1, 0.2, 0.6), (0.4, 0.4, 0.4)], ids=["green", "blue", "grey"]
)
def test_a_plain_wall_is_no_category_and_a_grey_patch_on_it_stays_grey(pipeline, colour):
    wall = np.multiply.outer(np.add.outer(np.linspace(0.3, 0.5, 480), np.linspace(0.3, 0.5, 640)), colour)
    wall[300:420, 200:380] = 0.5
    result = pipeline.process(shoot(wall))
    assert not any(found.refined for found in result.categories.values())
    before, after = angular_error([result.initial_illuminant, result.illuminant], DAYLIGHT)
    assert after < before / 2 + 0.1


def test_gains_invert_the_light_and_the_smallest_is_one(pipeline):
    result = pipeline.process(shoot(scene("pagoda"), (1.3, 1.0, 0.4)))
    assert min(result.gains) == 1
    np.testing.assert_allclose(
        np.multiply(result.gains, result.illuminant), max(result.illuminant), rtol=3e-4
    )


@pytest.mark.parametrize("precision", ["fixed", "float"])
@pytest.mark.parametrize("code", [0, 256, 258, 4095])
def test_a_frame_with_nothing_to_measure_gets_unit_gains_and_says_so(code, precision):
    result = isp.Pipeline(precision=precision).process(flat(code))
    assert result.gains == result.illuminant == (1, 1, 1)
    assert not any(found.detected for found in result.categories.values())
    assert "nothing to measure" in result.warnings[0]


@given(st.tuples(*[st.sampled_from([256, 257, 300, 2000, 4094, 4095])] * 4))
def test_any_flat_colour_gives_finite_gains(pipeline, codes):
    mosaic = np.tile(np.reshape(codes, (2, 2)), (8, 8)).astype(np.uint16)
    result = pipeline.process(isp.Frame.from_array(mosaic, "SRGGB12", SENSOR))
    assert min(result.gains) == 1
    assert max(result.gains) < 16
    assert np.isfinite(result.illuminant).all()


@pytest.mark.parametrize("name", ["trees", "pagoda", "flower"])
def test_two_stops_darker_gives_the_same_light(pipeline, name):
    bright, dark = (pipeline.process(shoot(scene(name), exposure=e)).illuminant for e in (0.8, 0.2))
    assert angular_error(bright, dark) < 0.1


def test_nothing_is_kept_between_frames(pipeline):
    first = pipeline.process(shoot(scene("trees")))
    image, facts = first.image.copy(), first.as_dict()
    pipeline.process(shoot(scene("flower").transpose(1, 0, 2)))
    np.testing.assert_array_equal(first.image, image)
    again = pipeline.process(shoot(scene("trees")))
    assert again.as_dict() == facts
    np.testing.assert_array_equal(again.image, image)


def test_the_public_stages_make_up_process_in_any_interleaving(pipeline):
    frames = [shoot(scene("trees")), shoot(scene("pagoda"))]
    views = [pipeline.front_end(frame) for frame in frames]
    recognitions = [pipeline.recognise(view) for view in views]
    results = [pipeline.estimate(*pair) for pair in zip(views, recognitions, strict=True)]
    for frame, view, result in zip(frames, views, results, strict=True):
        whole = pipeline.process(frame)
        assert result.gains == whole.gains
        np.testing.assert_array_equal(pipeline.render(view, result.gains), whole.image)


def test_without_a_matrix_it_runs_says_so_and_does_not_refine(pipeline):
    result = pipeline.process(shoot(scene("trees"), sensor=isp.Sensor("bare", 256, 4095)))
    assert result.illuminant == result.initial_illuminant
    assert ["matrix" in warning for warning in result.warnings] == [True]


def test_without_daylight_it_still_refines(pipeline):
    result = pipeline.process(shoot(scene("trees"), sensor=isp.Sensor("no daylight", 256, 4095, CCM)))
    assert angular_error(result.illuminant, DAYLIGHT) < angular_error(result.initial_illuminant, DAYLIGHT)


def test_refinement_and_preview_can_be_switched_off():
    result = isp.Pipeline(refine=False, preview=False).process(shoot(scene("trees")))
    assert result.categories["foliage"].detected
    assert (result.illuminant, result.image) == (result.initial_illuminant, None)


def test_manual_gains_are_never_refined():
    result = isp.Pipeline(awb="manual:r=1.5,b=2").process(shoot(scene("trees")))
    assert result.gains == pytest.approx((1.5, 1, 2), abs=1e-3)


def test_the_learned_estimator_is_refined_but_left_alone_by_a_model_with_no_step_for_it():
    frame, model = shoot(scene("trees")), isp.Model.load()
    categories = [
        replace(c, steps={key: step for key, step in c.steps.items() if "learned" not in key})
        for c in model.categories
    ]
    older = replace(model, categories=tuple(categories), word_memory=None, gradual_step=False)
    refined, alone = (isp.Pipeline(awb="learned", model=each).process(frame) for each in (model, older))
    assert refined.illuminant != refined.initial_illuminant
    assert alone.categories["foliage"].detected and alone.illuminant == alone.initial_illuminant


def test_a_users_perfect_estimate_takes_on_only_half_of_the_defaults_error(pipeline):
    frame = shoot(scene("trees"))
    lights = [own.process(frame).illuminant for own in (isp.Pipeline(awb=lambda *_: DAYLIGHT), pipeline)]
    users, defaults = angular_error(lights, DAYLIGHT)
    assert users < defaults / 2 + 0.5


def test_a_portrait_frame_gives_a_portrait_preview(pipeline):
    assert pipeline.process(flat(1000, (64, 48))).image.shape == (320, 240, 3)
    assert pipeline.process(flat(1000)).image.shape == (240, 320, 3)


@pytest.mark.parametrize("awb", ["gray-world", "gray-edge", "learned"])
def test_a_dropped_pipeline_frees_its_buffers_at_once(awb):
    """A sweep builds hundreds, faster than the garbage collector would find cycles among them."""
    isp.Pipeline(awb).process(frame := shoot(scene("trees")))  # compiling makes cycles of its own
    gc.disable()
    try:
        pipeline = isp.Pipeline(awb)
        pipeline.process(frame)
        memory = weakref.ref(pipeline.setup.memory)
        del pipeline
        assert memory() is None
    finally:
        gc.enable()
