"""Hysteresis on scores and coverage."""

import isp
from firmware_sim import Control
from firmware_sim.loop.detections import Detections
from isp.result import CategoryResult, Recognition, Result


def test_a_detection_has_a_margin_and_needs_confirming():
    detections, states = Detections(isp.Model.load(), Control(score_margin=0.5, confirmations=2)), ""
    for score in (-1, 0.2, -0.1, 0.2, 0.2, -0.4, -0.4, -0.6, 0.1, -0.6, -0.6, 0.2):
        detections.update(Recognition({"sky": score}, frozenset({"sky"} if score > 0 else ())))
        states += "#" if detections.latest.detected else "."
    assert states == "....######.."


def test_a_segment_joins_above_its_limit_and_leaves_at_it():
    model = isp.Model.load()
    name, limit = model.categories[0].name, model.categories[0].colour.min_coverage
    detections, states = Detections(model, Control(coverage_margin=0.25)), ""
    detections.update(Recognition({name: 1}, frozenset({name})))
    for share in (0.9, 1.1, 1.3, 1.1, 0.9, 1.1):
        found = {name: CategoryResult(1, True, share * limit, share > 1)}
        held_back = detections.gate(Result((1, 1, 1), (1, 1, 1), (1, 1, 1), found, "", {}, []))
        states += "#" if name in detections.engaged else "h" if held_back else "."
    assert states == ".h##.h"


def test_noise_at_a_threshold_never_switches_but_a_change_does():
    model = isp.Model.load()
    name, limit = model.categories[0].name, model.categories[0].colour.min_coverage
    detections, states = Detections(model, Control()), ""
    for score in (-0.04, 0.07, 0.01, 0.1, 0.05, 0.3, 0.3):
        detections.update(Recognition({name: score}, frozenset({name} if score > 0 else ())))
        states += "#" if detections.latest.detected else "."
    for share in (0.5, 1.24, 1.26, 1.3, 1.4):  # it joins above 1.25
        found = {name: CategoryResult(1, True, share * limit, share > 1)}
        detections.gate(Result((1, 1, 1), (1, 1, 1), (1, 1, 1), found, "", {}, []))
        states += "#" if name in detections.engaged else "."
    assert states == "......#" + "....#"
