"""Hysteresis on scores and coverage."""

import numpy as np

import isp
from firmware_sim.loop.detections import Coverages, History, Switches, confirm_detections, engage_segments
from firmware_sim.loop.schedule import Turns
from isp.fixed.memory import Memory
from isp.workspace import FrameState


def records(*kinds):
    return [Memory(isp.Precision()).record("record", kind) for kind in kinds]


def detections(*scores):
    """With a margin of 0.5 and two confirmations."""
    switches = Switches(np.zeros(1, np.int64), np.zeros(1, np.bool_), np.zeros(1, np.int32), 2**23, 2)
    (turns, history), states = records(Turns, History), ""
    for score in scores:
        confirm_detections(np.array([round(score * 2**24)]), np.array([score > 0]), switches, turns, history)
        states += "#" if switches.detected[0] else "."
    return states


def refinement_sees(*pixels):
    """With a limit of 100 pixels, and a margin of a quarter."""
    coverages = Coverages(np.zeros(1, np.int32), np.zeros(1, np.int32), np.zeros(1, np.bool_))
    (state, turns, history), seen = records(FrameState, Turns, History), []
    state.has_recognition = state.is_measurable = turns.forgets = True
    for count in pixels:
        counts, limits = np.array([count]), np.array([[100, 125, 12]], np.int32)
        engage_segments(np.array([True]), counts, limits, coverages, state, turns, history)
        assert coverages.found[0] == count and coverages.engaged[0] == (counts[0] > 0)
        turns.forgets = False
        seen.append(counts.item())
    return seen


def test_a_detection_has_a_margin_and_needs_confirming():
    assert detections(-1, 0.2, -0.1, 0.2, 0.2, -0.4, -0.4, -0.6, 0.1, -0.6, -0.6, 0.2) == "....######.."


def test_a_segment_joins_above_its_limit_and_leaves_at_it():
    assert refinement_sees(90, 110, 130, 110, 90, 110) == [0, 0, 130, 110, 0, 0]


def test_with_no_history_the_thresholds_are_the_pipeline_s_own():
    assert (detections(0.01), refinement_sees(101), refinement_sees(100)) == ("#", [101], [0])


def test_noise_at_a_threshold_never_switches_but_a_change_does():
    assert detections(-0.04, 0.07, 0.01, 0.1, 0.05, 0.3, 0.3) == "......#"
    assert refinement_sees(50, 124, 126, 130, 140) == [0, 0, 0, 0, 140]
