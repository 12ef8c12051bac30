"""The loop, a frame at a time."""

import gc
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import isp
from firmware_sim import Control, FrameLoop, Target
from tests.photographs import SENSOR, scene, shoot

INSTANT = Control(speed=1, cut=0)


def run(loop, frames):
    return [loop.step(frame) for frame in frames]


@pytest.mark.parametrize("delay", [0, 1, 3])
def test_gains_land_after_the_delay(flat, delay):
    loop = FrameLoop(Target(fps=50, gain_delay=delay, control=INSTANT), refine=False)
    records = run(loop, [flat(2)] * 4 + [flat(3)] * 5)
    assert [record.gains[0] for record in records] == pytest.approx(
        [2] * (4 + delay) + [3] * (5 - delay), 1e-3
    )
    assert (records[-1].gains_from, records[-1].latency_ms) == (8 - delay, 20 * delay)


def test_the_preview_has_the_gains_that_the_frame_got(flat):
    record = run(FrameLoop(refine=False), [flat(2), flat(3)])[1]
    pipeline = isp.Pipeline()
    assert record.gains != record.result.gains
    np.testing.assert_array_equal(
        record.result.image, pipeline.render(record.view, record.gains, record.digital_gain)
    )


def test_registers_have_the_format_of_the_precision_table(flat):
    coarse = isp.Precision().with_rows(gain={"bits": 6, "fraction": 2})
    record = FrameLoop(precision=coarse, refine=False).step(flat(2.3, 1.6))
    assert (record.registers, record.gains) == ((9, 4, 6), (2.25, 1, 1.5))


def test_misses_and_drops_follow_from_the_costs(flat):
    # Frames come every 20 ms. Frame 0 ends at 55, so 1 ends at 65 and 2 finds both buffers full.
    # Frame 3 ends at 75, in time; 4 ends at 90; 5 is the fifth that is worked on, and starts it all again.
    target = Target(fps=50, costs_ms={"front_end": 10, "recognition": 45}, control=Control(interval=4))
    records = run(FrameLoop(target), [flat()] * 10)
    assert [record.response_ms for record in records] == [55, 45, None, 15, 10] * 2
    assert [record.index for record in records if record.missed] == [0, 1, 5, 6]
    assert [record.index for record in records if record.dropped] == [2, 7]
    # Frame 0's gains are written two deadlines late, so they land on frame 4 and not on 2.
    assert [record.gains_from for record in records[:6]] == [None, None, None, None, 0, 3]


@pytest.mark.parametrize(("cost", "missed"), [(20, False), (20.001, True)])
def test_a_frame_may_take_exactly_its_period(flat, cost, missed):
    records = run(FrameLoop(Target(fps=50, costs_ms={"render": cost}), refine=False), [flat()] * 5)
    assert [record.missed for record in records] == [missed] * 5


@pytest.mark.parametrize(
    ("spread", "work", "arrivals"), [(False, [30, 0, 0] * 2, [0, 3]), (True, [10] * 6, [2, 5])]
)
def test_recognition_runs_in_one_frame_or_spread(flat, spread, work, arrivals):
    target = Target(costs_ms={"recognition": 30}, control=Control(interval=3, spread=spread))
    records = run(FrameLoop(target), [flat()] * 6)
    assert [record.work_ms for record in records] == work
    assert [record.index for record in records if record.recognised] == arrivals


def test_locked_gains_never_move_even_with_writes_under_way(flat):
    loop = FrameLoop(refine=False)
    before = run(loop, [flat(2), flat(3), flat(3), flat(3)])[-1].gains
    loop.lock()
    assert {record.gains for record in run(loop, [flat(3), flat(1.2), flat(4)] * 3)} == {before}
    assert loop.capture(flat(4)).gains == before
    loop.unlock()
    assert run(loop, [flat(4)] * 20)[-1].gains[0] == pytest.approx(4, 0.02)


def test_the_estimator_changes_between_frames_unless_it_is_refused(flat):
    loop = FrameLoop(refine=False)
    loop.step(flat())
    loop.set_estimator("manual:r=1.5,b=3")
    with pytest.raises(isp.IspError, match="no estimator"):
        loop.set_estimator("guess")
    assert run(loop, [flat()] * 20)[-1].gains == pytest.approx((1.5, 1, 3), 0.02)


def test_skipped_stages_stay_skipped_under_another_estimator(flat):
    loop = FrameLoop(skip=iter(["gamma"]))
    loop.set_estimator("max-rgb")
    wanted = isp.Pipeline("max-rgb", skip="gamma").process(flat()).image
    np.testing.assert_array_equal(loop.step(flat()).result.image, wanted)


def test_a_covered_lens_leaves_the_gains_alone(flat):
    dark = isp.Frame.from_array(np.full((48, 64), 256, np.uint16), "SRGGB12", SENSOR)
    records = run(FrameLoop(refine=False), [dark, flat(3), *[dark] * 6])
    assert [record.gains[0] for record in records] == pytest.approx([1] + [3] * 7, 1e-3)


def test_a_still_uses_the_detections_of_the_viewfinder_and_its_own_words(flat):
    loop = FrameLoop()
    viewed = loop.step(shoot(scene("trees"))).result
    still = loop.capture(flat(2, 3, size=(128, 96)))
    assert still.image.shape == (96, 128, 3) and still.gains == pytest.approx((2, 1, 3), 1e-3)
    assert all(still.categories[name].score == found.score for name, found in viewed.categories.items())


def test_the_first_frame_agrees_with_the_pipeline():
    frame = shoot(scene("trees"))
    assert FrameLoop().step(frame).gains == isp.Pipeline().process(frame).gains


def test_turning_the_camera_starts_a_new_recognition(flat):
    records = run(FrameLoop(), [flat(), flat(), flat(size=(48, 64))])
    assert [record.recognised for record in records] == [True, False, True]


def test_other_uses_of_the_pipeline_leave_the_loop_alone(flat):
    frames, other = [shoot(scene("trees"))] * 6, flat(3, 1.2, size=(48, 64))
    loop, records = FrameLoop(Target(control=Control(spread=True))), []
    for frame in frames:
        records.append(loop.step(frame))
        loop.capture(other)
        loop.exposure.warm_up(loop.pipeline.front_end(other))
    alone = run(FrameLoop(loop.target), frames)
    assert [record.as_dict() for record in records] == [record.as_dict() for record in alone]


def test_a_new_estimator_keeps_the_recognition_and_the_writes_under_way():
    frame, loop = shoot(scene("trees")), FrameLoop()
    first = loop.step(frame)
    loop.set_estimator("max-rgb")
    second, third = run(loop, [frame] * 2)
    assert (second.recognised, second.engaged, third.gains_from) == (False, first.engaged, 0)
    assert second.result.gains == isp.Pipeline("max-rgb").process(frame).gains != first.gains


def test_a_user_s_stage_and_estimator_run_in_the_loop(flat):
    options = {
        "awb": lambda image, valid, sensor: (0.5, 1, 0.25),
        "stages": {"gamma": lambda image, _: image},
    }
    record = run(FrameLoop(refine=False, **options), [flat()] * 2)[1]
    wanted = isp.Pipeline(refine=False, **options).process(flat())
    assert record.gains == wanted.gains == (2, 1, 4)
    np.testing.assert_array_equal(record.result.image, wanted.image)


def test_a_probe_sees_the_loop_s_own_work_apart(flat):
    names = []
    loop = FrameLoop(probe=lambda name, _: names.append(name))
    loop.step(flat())
    names.clear()
    loop.step(flat())
    assert names[names.index("gray_world") + 1] == names[names.index("balance") - 1] == "loop"


def test_writes_that_come_faster_than_their_ring_holds_land_in_order(flat):
    loop = FrameLoop(Target(fps=1), refine=False, preview=False)
    sources = [loop.step(flat(), index / 1000).gains_from for index in range(40)]
    assert sources == [None] * 16 + [*range(24)]  # 2 × (a delay of 2, twice 2 buffers, and 2)


def test_a_camera_s_times_may_jitter_and_skip_but_not_go_back(flat):
    loop = FrameLoop(Target(fps=50, gain_delay=2), refine=False)
    sources = [loop.step(flat(), 1000 + ms / 1000).gains_from for ms in (0, 21, 39, 61, 120)]
    assert sources == [None, None, 0, 1, 3]
    with pytest.raises(isp.IspError, match="seconds that increase"):
        loop.step(flat(), 1000)
    for time in (float("nan"), 1e12):
        with pytest.raises(isp.IspError, match="frame 5 has the time"):
            loop.step(flat(), time)


def test_memory_is_flat(flat):
    loop, frame, held = FrameLoop(refine=False, preview=False), flat(), []
    tracemalloc.start()
    for count in (30, 300):
        for _ in range(count):
            loop.step(frame)
        gc.collect()
        sys._clear_type_cache()  # it keeps up to 4,096 names of attributes that Numba looked up
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 10_000


@pytest.mark.parametrize(("spread", "arrivals"), [(False, [0, 4, 5, 9]), (True, [3, 8])])
def test_a_cut_starts_a_recognition_that_needs_no_confirming(flat, spread, arrivals):
    frames = [flat(3, 1.2)] * 5 + [shoot(scene("trees"))] * 5
    assert [isp.Pipeline().process(frames[i]).categories["foliage"].detected for i in (0, 5)] == [False, True]
    records = run(FrameLoop(Target(control=Control(interval=4, spread=spread))), frames)
    assert [record.index for record in records if record.recognised] == arrivals
    first = next(record.index for record in records if record.result.categories["foliage"].detected)
    assert first == (8 if spread else 5)


@pytest.mark.parametrize(("sensor", "waits"), [(SENSOR, 3), (replace(SENSOR, ccm=None), 0)])
def test_after_a_cut_the_gains_wait_for_words_only_if_those_count(flat, sensor, waits):
    loop = FrameLoop(Target(control=Control(interval=4, spread=True)))
    records = run(loop, [replace(frame, sensor=sensor) for frame in [flat(2, 3)] * 5 + [flat(3, 2)] * 5])
    assert [record.index for record in records if not record.written] == [*range(5, 5 + waits)]


def test_flicker_does_not_starve_a_spread_recognition(flat):
    records = run(FrameLoop(Target(control=Control(interval=3, spread=True))), [flat(2), flat(3)] * 5)
    assert [record.index for record in records if record.recognised] == [3, 6, 9]
