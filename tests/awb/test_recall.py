"""The colour words' looks and their vote, against the definitions in NumPy; and the shipped model."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import isp
from isp.metrics import angular_error, stops_from
from isp.model import WordMemory
from isp.sources.readout import Readout
from isp.sources.scenes import Scene
from isp.sources.virtual import VirtualSensor
from isp.studies.batch.explanation import explain
from isp.studies.batch.pulls import FEW_COLOURS, find_pulls
from isp.training import word_network
from tests.photographs import CCM, DAYLIGHT, SENSOR, scene, shoot

PRECISIONS = pytest.mark.parametrize("precision", ["fixed", "float"])
UNAIDED = replace(SENSOR, d65_white=None)
LAMP = (0.85, 1, 0.38)
pipeline = cache(isp.Pipeline)


def tiles(seed=0):
    return np.kron(np.random.default_rng(seed).uniform(0.1, 0.5, (12, 16, 1)), np.ones((40, 40, 3)))


def from_cells(cells):
    """A linear frame whose 5×5 cells are `cells`."""
    return isp.Frame.from_array(np.kron(cells, np.ones((5, 5, 1))), sensor=SENSOR)


def random_cells(seed, shape=(48, 64)):
    rng = np.random.default_rng(seed)
    cells = cv2.resize(rng.uniform(0.05, 0.6, (6, 8, 3)), shape[::-1]) * rng.uniform(0.8, 1.2, (*shape, 3))
    cells[rng.random(shape) < 0.05] = 1  # clipped
    return cells


@PRECISIONS
@settings(max_examples=6)
@given(seed=st.integers(0, 1000), shape=st.sampled_from([(48, 64), (64, 48)]))
def test_looks_are_the_means_of_each_words_valid_cells(precision, seed, shape):
    cells, own = random_cells(seed, shape), pipeline(precision=precision)
    recognition = own.recognise(own.front_end(from_cells(cells)))
    valid, words = cells[..., 0] < 1, recognition.words.reshape(shape)
    balanced = cells / cells[valid].mean(axis=0)
    around = np.pad(
        np.where(valid[..., None], balanced, np.nan), ((1, 1), (1, 1), (0, 0)), constant_values=np.nan
    )
    neighbours = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    edges = np.nansum(np.abs(np.array(neighbours) - balanced), axis=0)
    looks, amounts = recognition.looks.looks / own.precision.one("look"), recognition.looks.amounts
    np.testing.assert_array_equal(amounts[0], np.bincount(words[valid], minlength=len(amounts[0])))
    for word in np.unique(words[valid]):
        colour = balanced[valid & (words == word)].mean(axis=0) + 1 / 32
        edge = edges[valid & (words == word)].mean(axis=0) + colour / 4 + 1 / 8
        stops = np.r_[stops_from(1, colour), stops_from(1, edge)]
        near = np.abs(stops) < 2
        np.testing.assert_allclose(looks[:4, word][near], stops[near], rtol=0.01, atol=0.01)
        pairs = (colour.mean(), 1), (edge.sum(), colour.sum())
        np.testing.assert_allclose(looks[4:, word], [(a - b) / (a + b) for a, b in pairs], atol=0.005)


@PRECISIONS
@settings(max_examples=6)
@given(seed=st.integers(0, 1000), has_daylight=st.booleans())
def test_the_kernels_give_the_step_that_training_fits(precision, seed, has_daylight):
    model, rng = isp.Model.load(), np.random.default_rng(seed)
    words = model.features[-1].words
    weights = {
        name: w + rng.normal(0, 0.05, w.shape) for name, w in word_network.start(len(words), rng).items()
    }
    smoothing = word_network.smoothing_of(words)
    own = isp.Pipeline(
        model=replace(model, word_memory=word_network.folded(weights, smoothing)), precision=precision
    )
    view = own.front_end(replace(from_cells(random_cells(seed)), sensor=SENSOR if has_daylight else UNAIDED))
    recognition = replace(own.recognise(view), detected=frozenset())
    result, (looks, amounts) = own.estimate(view, recognition), recognition.looks
    daylight = np.r_[stops_from(DAYLIGHT, result.initial_illuminant), 1] * has_daylight
    inputs = looks.T / own.precision.one("look"), amounts / amounts.sum(axis=1, keepdims=True), daylight
    (wanted,), _ = word_network.forward(weights, smoothing, *(part[None] for part in inputs))
    np.testing.assert_allclose(stops_from(result.initial_illuminant, result.illuminant), wanted, atol=0.004)


@pytest.mark.parametrize("sensor", [SENSOR, UNAIDED], ids=["daylight known", "unknown"])
@pytest.mark.parametrize("light", [DAYLIGHT, LAMP])
@pytest.mark.parametrize("paint", [(0.04, 0.08, 0.5), (0.06, 0.4, 0.06), (0.6, 0.5, 0.04), (0.5, 0.04, 0.04)])
def test_a_large_saturated_surface_leaves_greys_grey(paint, light, sensor):
    linear = tiles()
    linear[:288] = paint
    result = pipeline().process(Readout().frame(linear @ np.linalg.inv(CCM).T * light, sensor))
    assert angular_error(result.illuminant, light) < 5 < angular_error(result.initial_illuminant, light)


@pytest.mark.parametrize("awb", ["gray-world", "learned"])
@pytest.mark.parametrize("light", ["blackbody:2800", "FL11", "daylight:5000", "daylight:7500"])
@pytest.mark.parametrize("gain", [1, 8])
def test_a_grey_card_that_fills_the_frame_gives_its_light(awb, light, gain):
    camera = VirtualSensor(readout=Readout(shading=(0.3, 0.3, 0.3)))
    frame = camera.expose(Scene.lifted(np.full((480, 640, 3), 0.4)), light, 0.8 / gain, gain)
    frame = replace(frame, sensor=replace(frame.sensor, shading=None))
    assert angular_error(pipeline(awb).process(frame).illuminant, camera.true_light(light)) < 0.5


@pytest.mark.parametrize("awb", ["gray-world", "learned"])
@pytest.mark.parametrize(("shape", "gain"), [((240, 320), 8), ((480, 640), 48)])
def test_the_noise_of_a_small_mosaic_is_no_variety(awb, shape, gain):
    camera, light = VirtualSensor(), "blackbody:2800"
    frame = camera.expose(Scene.lifted(np.full((*shape, 3), 0.4)), light, 0.8 / gain, gain)
    assert angular_error(pipeline(awb).process(frame).illuminant, camera.true_light(light)) < 0.5


@pytest.mark.parametrize("awb", ["gray-world", "learned"])
def test_a_black_and_white_photograph_stays_untinted(awb):
    grey = scene("pagoda").mean(axis=2, keepdims=True).repeat(3, axis=2)
    frame = isp.Frame.from_array(0.9 * grey, sensor=isp.Sensor("srgb", ccm=np.eye(3), d65_white=(1, 1, 1)))
    assert angular_error(pipeline(awb).process(frame).illuminant, (1, 1, 1)) < 0.01


def test_a_users_light_is_kept_where_the_words_have_no_colours_and_else_meets_theirs_half_way():
    own = isp.Pipeline(awb=lambda *_: LAMP)
    card = own.process(from_cells(np.full((48, 64, 3), (0.1, 0.3, 0.2))))
    assert card.illuminant == card.initial_illuminant
    view = own.front_end(shoot(scene("flower")))
    recognition = replace(own.recognise(view), detected=frozenset())
    words = pipeline().estimate(view, recognition).illuminant
    assert angular_error(own.estimate(view, recognition).illuminant, np.sqrt(np.multiply(words, LAMP))) < 0.1


@pytest.mark.parametrize("options", [{"awb": "manual:r=2,b=1.5"}, {"refine": False}])
def test_manual_gains_and_no_refine_are_left_alone(options):
    result = isp.Pipeline(**options).process(shoot(scene("flower")))
    assert result.illuminant == result.initial_illuminant


def test_a_categorys_step_grows_from_nothing_with_its_score():
    view = pipeline().front_end(shoot(scene("trees")))
    seen = pipeline().recognise(view)

    def light(score):
        scores, detected = {"sky": -1, "foliage": score}, frozenset(["foliage"] if score > 0 else [])
        return pipeline().estimate(view, replace(seen, scores=scores, detected=detected)).illuminant

    lights = np.array([light(score) for score in np.arange(-0.1, 1.2, 0.02)])
    whole = angular_error(lights[0], lights[-1])
    assert whole > 0.05 and angular_error(lights[1:], lights[:-1]).max() < whole / 8


@pytest.mark.parametrize("options", [{}, {"awb": "learned"}, {"awb": "max-rgb"}, {"model": "paper"}])
@pytest.mark.parametrize("name", ["trees", "pagoda"])
def test_the_pulls_sum_to_the_step(options, name):
    own = pipeline(**options)
    view = own.front_end(shoot(scene(name)))
    recognition = own.recognise(view)
    result, pulls = own.estimate(view, recognition), find_pulls(own, view, recognition)
    step = stops_from(result.initial_illuminant, result.illuminant)
    np.testing.assert_allclose(sum(pull.stops for pull in pulls.parts), step, atol=1e-3)
    regions = sum(pull.stops for pull in pulls.parts if pull.source.startswith("regions"))
    np.testing.assert_allclose(pulls.cells.sum(axis=(0, 1)), regions, atol=1e-6)


def test_an_estimate_that_a_grey_card_overrules_is_not_blamed_on_usual_lights():
    own, card = pipeline("learned"), (0.4, 0.4, 0.1)
    view = own.front_end(from_cells(np.full((48, 64, 3), card)))
    pulls = find_pulls(own, view, own.recognise(view), DAYLIGHT)
    assert pulls.parts[0].source == FEW_COLOURS
    assert pulls.parts[0].degrees == pytest.approx(angular_error(DAYLIGHT, card), abs=0.05)


def test_a_report_explains_the_light_that_a_users_function_gave_without_calling_it_again():
    answers = iter([LAMP])
    own, frame = isp.Pipeline(awb=lambda *_: next(answers)), shoot(scene("flower"))
    result = own.process(frame)
    step = sum(pull.stops for pull in explain(own, frame, result).pulls)
    np.testing.assert_allclose(step, stops_from(LAMP, result.illuminant), atol=1e-3)


def test_the_greys_pull_the_light_away_from_a_blue_surface():
    linear = tiles()
    linear[:288] = 0.04, 0.08, 0.5
    view = pipeline().front_end(shoot(linear))
    pulls = find_pulls(pipeline(), view, pipeline().recognise(view))
    surface, greys = pulls.cells[:28].sum(axis=(0, 1)), pulls.cells[30:].sum(axis=(0, 1))
    assert pulls.parts[0].way in ("amber", "green") and greys[1] < -abs(surface[1])


def test_looks_that_this_pipeline_would_misread_are_refused():
    frame, model = from_cells(random_cells(0)), isp.Model.load()
    *first, last = model.features

    def recognised(frame=frame, **options):
        own = isp.Pipeline(**options)
        return replace(own.recognise(own.front_end(frame)), detected=frozenset())

    view, sound = pipeline().front_end(frame), recognised()
    pipeline().estimate(view, sound)
    for recognition in (
        recognised(precision="float"),
        recognised(precision=isp.Precision().with_rows(look={"fraction": 8})),
        recognised(model=replace(model, features=(*first, replace(last, words=last.words[::-1])))),
        recognised(from_cells(random_cells(0, (64, 48)))),
        replace(sound, looks=tuple(sound.looks)),
        replace(sound, looks=sound.looks.looks),
        replace(sound, looks=sound.looks._replace(amounts=sound.looks.amounts[:, :8].copy())),
    ):
        with pytest.raises(isp.IspError, match="another model, precision or shape"):
            pipeline().estimate(view, recognition)


@pytest.mark.parametrize("part", ["colours", "looks", "biases", "context", "queries", "hidden", "output"])
def test_tables_that_do_not_fit_each_other_are_refused(part):
    memory = isp.Model.load().word_memory
    with pytest.raises(isp.IspError, match="word memory"):
        WordMemory(**vars(memory) | {part: getattr(memory, part)[:, :-1]})


def test_a_vote_levels_off_also_where_looks_wrap():
    memory = isp.Model.load().word_memory
    queries = np.zeros_like(memory.queries)
    queries[:, -1] = -2  # units of up to 1, of which 32 are summed, give powers far beyond the range of 8
    rising = np.linspace(0, 1, memory.biases.shape[1]) * np.ones_like(memory.biases)
    memory = replace(memory, looks=0 * memory.looks, biases=rising, queries=queries)
    saturating, wrapping = (
        isp.Pipeline(
            model=replace(isp.Model.load(), word_memory=memory),
            precision=isp.Precision().with_rows(look={"overflow": overflow}),
        ).process(from_cells(random_cells(0)))
        for overflow in ("saturate", "wrap")
    )
    assert wrapping.saturations["recall"] == 0 and wrapping.illuminant == saturating.illuminant


def test_a_cell_keeps_its_vote_with_up_to_four_invalid_pixels():
    view = pipeline().front_end(from_cells(tiles()[::10, ::10]))
    view.valid[0, :4] = view.valid[0, 5:10] = False
    assert pipeline().recognise(view).looks.amounts[0].sum() == 48 * 64 - 1
