"""Segments and steps against the paper's equations in NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isp
from isp.awb.refine import STEP_INPUTS, STEP_OUTPUTS, closest_point, learned_step
from isp.fixed.curves import invert
from isp.metrics import angular_error
from isp.model import MemoryColour
from isp.result import Recognition
from tests.photographs import CCM, SENSOR

PRECISIONS = pytest.mark.parametrize("precision", ["fixed", "float"])
LIGHT = np.array([0.55, 1.0, 0.6])
GREEN, BLUE, GREY = (0.24, 0.3, 0.09), (0.15, 0.25, 0.45), (0.3, 0.3, 0.3)
ELLIPSES = {
    "foliage": MemoryColour(np.array([0.7, 0.4]), np.eye(2), np.array([0.06, 0.1]), 0.5, 3.0, 0.1),
    "sky": MemoryColour(
        np.array([0.6, 1.5]), np.array([[0.8, 0.6], [-0.6, 0.8]]), np.array([0.1, 0.3]), 0.6, 2.0, 0.25
    ),
}


def rim(centre, axes, half_lengths):
    angles = np.linspace(0, 2 * np.pi, 200_001)
    return centre + (np.column_stack([np.cos(angles), np.sin(angles)]) * half_lengths) @ axes


def published_light(name, seen):
    """Equations 2 and 3, from a true initial light."""
    ellipse = ELLIPSES[name]
    points = rim(ellipse.centre, ellipse.axes, ellipse.deviations * ellipse.memory_radius)
    mean = np.array(seen)[::2] / seen[1]
    target = points[np.linalg.norm(points - mean, axis=1).argmin()]
    p1, p2 = (np.linalg.solve(CCM, [r, 1, b]) for r, b in (target, mean))
    light = LIGHT * p2 / p1
    return light / light[1]


def refine(stripes, detected, precision="fixed"):
    """Run the published method on columns of the given colours, starting from the true light."""
    linear = np.repeat([np.concatenate([[colour] * width for colour, width in stripes])], 240, axis=0)
    frame = isp.Frame.from_array(linear @ np.linalg.inv(CCM).T * LIGHT, sensor=SENSOR)
    paper = isp.Model.load("paper")
    model = replace(paper, categories=tuple(replace(c, colour=ELLIPSES[c.name]) for c in paper.categories))
    pipeline = isp.Pipeline(awb=lambda *_: LIGHT, model=model, precision=precision)
    return pipeline.estimate(
        pipeline.front_end(frame), Recognition({"sky": 1, "foliage": 1}, frozenset(detected))
    )


@PRECISIONS
def test_the_mean_moves_to_the_closest_point_of_the_ellipse(precision):
    result = refine([(GREEN, 96), (GREY, 224)], ["foliage"], precision)
    assert result.categories["foliage"].coverage == 0.3
    assert angular_error(result.illuminant, published_light("foliage", GREEN)) < 0.03
    assert angular_error(result.illuminant, LIGHT) > 1


@PRECISIONS
def test_two_categories_are_averaged_by_coverage(precision):
    result = refine([(GREEN, 64), (BLUE, 128), ((0.5, 0.1, 0.1), 128)], ["foliage", "sky"], precision)
    wanted = (published_light("foliage", GREEN) + 2 * published_light("sky", BLUE)) / 3
    assert angular_error(result.illuminant, wanted) < 0.03


@pytest.mark.parametrize(
    "stripes, detected, coverage",
    [
        ([(GREEN, 30), (GREY, 290)], ["foliage"], 30 / 320),
        ([((0.21, 0.3, 0.125), 160), (GREY, 160)], ["foliage"], 0.5),
        ([(GREEN, 160), (GREY, 160)], [], 0),
    ],
    ids=["under the coverage limit", "inside the ellipse already", "not detected"],
)
def test_the_light_stays(stripes, detected, coverage):
    result = refine(stripes, detected)
    assert result.illuminant == result.initial_illuminant
    assert (result.categories["foliage"].refined, result.categories["foliage"].coverage) == (False, coverage)


@PRECISIONS
@given(
    point=st.tuples(*[st.floats(0, 4)] * 2),
    angle=st.floats(0, 3.2),
    lengths=st.tuples(*[st.floats(0.01, 0.6)] * 2),
)
def test_closest_point_is_as_close_as_any_on_the_rim(precision, point, angle, lengths):
    table = isp.Precision.load(precision)
    centre, axes = (
        np.array([0.8, 1.2]),
        np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]),
    )
    found = table.scalars([0, 0])
    moved = closest_point(table.scalars(point), table.scalars([centre, *axes, lengths]), found)
    found = found / 2**table.scalar_fraction
    inside = np.linalg.norm(axes @ (point - centre) / lengths) <= 1
    distance = 0 if inside else np.linalg.norm(rim(centre, axes, lengths) - point, axis=1).min()
    assert np.linalg.norm(found - point) == pytest.approx(distance, abs=1e-4)
    assert moved != inside or distance < 1e-4


@PRECISIONS
@given(seed=st.integers(0, 1000))
def test_the_learned_step_follows_its_formula(precision, seed):
    table, rng = isp.Precision.load(precision), np.random.default_rng(seed)
    hidden = rng.normal(0, 0.5, (6, STEP_INPUTS + 1))
    output = rng.normal(0.05, 0.2, (STEP_OUTPUTS, STEP_INPUTS + 7))
    inputs = rng.normal(0, 0.5, STEP_INPUTS)
    trust, *way = output @ [*inputs, *np.maximum(hidden @ [*inputs, 1], 0), 1]
    wanted = LIGHT[::2] * 2 ** np.clip(np.clip(trust, 0, 1) * np.array(way), -1, 1)
    light, layers = table.scalars([0, 0, 0]), [table.quantise(w, "step", np.int64) for w in (hidden, output)]
    learned_step(
        table.scalars(LIGHT), table.scalars([*inputs, *[0] * 9]), *layers, table.fraction("step"), light
    )
    np.testing.assert_allclose(light[::2] / light[1], wanted, rtol=2e-3)


def test_the_matrix_inverse_agrees_with_numpy():
    np.testing.assert_allclose(invert(SENSOR.ccm), np.linalg.inv(CCM), atol=1e-14)
