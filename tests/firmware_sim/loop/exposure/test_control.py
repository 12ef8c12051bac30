"""The closed loop on the virtual sensor, and the digital gain of frames that it cannot control."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import isp
from firmware_sim import Control, FrameLoop, Target, export, simulate
from firmware_sim.loop.exposure.sensors import SimulatedSensor
from isp.metrics import angular_error
from isp.sources.readout import Readout
from tests.photographs import CCM, DAYLIGHT, SENSOR, scene, shoot


def small(name):
    return (
        cv2.resize(scene(name), (160, 120), interpolation=cv2.INTER_AREA) @ np.linalg.inv(CCM).T
    ) * DAYLIGHT


class Rig:
    """A loop on a small virtual sensor, with its exposure settled."""

    def __init__(self, name="pagoda", target=None, flicker=0, **options):
        target, self.scene, self.count = target or Target(), small(name), 0
        self.sensor, self.period = SimulatedSensor(SENSOR, target.fps, flicker), round(1e9 / target.fps)
        self.loop = FrameLoop(target, controls=self.sensor, refine=False, **options)
        self.loop.settle_exposure(self.frame)

    def frame(self, light=1):
        return self.sensor.expose(self.scene * light, self.count * self.period, self.count)

    def run(self, light, frames):
        records = []
        for _ in range(frames):
            records.append(self.loop.step(self.frame(light)))
            self.count += 1
        return records


def values(records, name):
    return np.array([getattr(record, name) for record in records])


def assert_settles(records, light, frames):
    """The true answer is the inverse of the light."""
    errors = values(records, "exposure") * light - 1
    assert np.abs(errors[frames:]).max() < 0.1 and (errors * np.sign(1 - light)).max() < 0.05


@pytest.mark.parametrize("name", ["pagoda", "flower"])
@pytest.mark.parametrize("light", [1 / 16, 1 / 4, 4, 16])
def test_a_step_settles_in_time_and_leaves_white_balance_alone(name, light):
    rig = Rig(name)
    before, after = rig.run(1, 4), rig.run(light, 20)
    assert_settles(after, light, 15)
    assert after[-1].brightness == pytest.approx(before[-1].brightness, 0.02)
    assert angular_error(1 / values(after, "gains"), np.reciprocal(before[-1].gains)).max() < 0.5


@pytest.mark.parametrize("seed", range(4))
def test_no_delay_or_lost_frame_makes_it_overshoot(seed):
    random = np.random.default_rng(seed)
    costs = {"front_end": random.uniform(40, 80)}
    rig = Rig(target=Target(exposure_delay=int(random.integers(1, 10)), costs_ms=costs))
    rig.run(1, 2)
    records = rig.run(light := 2 ** random.uniform(-3, 3), 40)
    assert any(record.dropped for record in records)
    assert_settles(records, light, 30)


@pytest.mark.parametrize("delay", [1, 4])
def test_digital_gain_stands_in_until_the_exposure_lands(delay):
    rig = Rig(target=Target(exposure_delay=delay, control=Control(exposure_speed=1)))
    rig.run(1, 2)
    records = rig.run(1 / 4, 7)
    assert values(records, "exposure") == pytest.approx([1] * delay + [4] * (7 - delay), 0.02)
    assert values(records, "digital_gain") == pytest.approx([4] * delay + [1] * (7 - delay), 0.02)


@pytest.mark.parametrize("precision", ["fixed", "float"])
@pytest.mark.parametrize("light", [1, 1 / 100])
def test_a_still_scene_holds_through_noise(light, precision):
    records = Rig(precision=precision).run(light, 45)[20:]
    for name in ("exposure", "digital_gain"):
        assert np.ptp(values(records, name)) < 0.005 * values(records, name).mean()
    assert 0.1 < records[-1].brightness * records[-1].digital_gain < 0.4


def test_a_capped_lens_stays_black_and_the_scene_returns():
    rig = Rig()
    before, capped = rig.run(1, 2)[-1], rig.run(0, 16)[-1]
    assert capped.gains == pytest.approx(before.gains, 0.002)
    assert (capped.analogue_gain, capped.digital_gain) == pytest.approx((16, 1), 0.01)
    assert np.median(capped.result.image) < 16
    exposures = values(rig.run(1, 20), "exposure")
    assert exposures[15:] == pytest.approx(1, 0.1) and exposures.min() > 0.95


@pytest.mark.parametrize("rows_a_frame", [1, 20])
def test_a_sky_that_comes_into_view_is_brought_back_from_clipping(rows_a_frame):
    rig = Rig()
    rig.scene = np.full_like(rig.scene, 0.05)
    rig.run(1, 10)
    records = []
    for frame in range(1, 50):
        rig.scene[: min(frame * rows_a_frame, 20)] = 0.5  # at the edge, which the meter hardly weighs
        records += rig.run(1, 1)
    assert min(record.view.valid.mean() for record in records) < 0.97 < records[-1].view.valid.mean()
    assert np.ptp(values(records[-10:], "exposure")) == 0


@pytest.mark.parametrize("rows", [6, 10, 30])
def test_a_lamp_that_no_exposure_brings_back_costs_one_stop_and_then_nothing_creeps(rows):
    rig = Rig()
    rig.scene = np.full_like(rig.scene, 0.05)
    rig.scene[:rows] = 50
    records = rig.run(1, 50)[-20:]
    assert np.ptp(values(records, "exposure")) == 0
    reading = rig.loop.pipeline.meter(records[-1].view, records[-1].gains)
    assert reading.factor / 2**24 == pytest.approx(2, rel=1 / 8)  # the loop holds within that
    brighter = values(rig.run(4, 25), "exposure") * 4 / records[-1].exposure
    assert brighter[15:] == pytest.approx(1, abs=0.1) and brighter.min() > 0.95


def test_a_lock_holds_what_the_last_frame_got_even_with_writes_under_way():
    rig = Rig()
    rig.run(1, 2)
    last = rig.run(1 / 4, 3)[-1]
    rig.loop.lock()
    locked = rig.run(1 / 4, 4) + rig.run(3, 4)
    assert set(values(locked, "exposure")) == {last.exposure}
    assert values(locked, "digital_gain") == pytest.approx(last.digital_gain, 1e-5)
    rig.loop.unlock()
    assert rig.run(3, 15)[-1].exposure == pytest.approx(1 / 3, 0.05)


@pytest.mark.parametrize("fps, mains", [(30, 50), (30, 60), (25, 60), (19.8, 60)])
def test_the_time_becomes_whole_flickers_of_the_lamp(fps, mains):
    records = Rig(target=Target(fps=fps), flicker=mains).run(1 / 4, 60)[-10:]
    flickers = values(records, "exposure_time") * 2 * mains / 1e6
    assert flickers == pytest.approx(np.rint(flickers), abs=1e-3) and flickers.min() > 0.9
    assert np.ptp(values(records, "brightness")) < 0.005 * records[0].brightness


@pytest.mark.parametrize("fps", [5, 10, 19.9, 20])
def test_a_rate_that_hides_both_mains_needs_them_given(flat, tmp_path, fps):
    target, limits = Target(fps=fps), {"exposure_time": (20, 10**6), "analogue_gain": (1, 16)}
    with pytest.raises(isp.IspError, match="Set mains_hz"):
        simulate(flat(), target, flicker=60)
    with pytest.raises(isp.IspError, match="Set mains_hz"):
        export(flat(), tmp_path, firmware=True, target=target, **limits)
    assert not replace(target, control=Control(mains_hz=60)).why_mains_are_hidden()


def test_given_mains_are_kept():
    assert Rig(target=Target(control=Control(mains_hz=50))).run(1 / 8, 12)[-1].exposure_time == 30_000
    assert (
        Rig(target=Target(control=Control(mains_hz=60)), flicker=50).run(1 / 8, 45)[-1].exposure_time
        == 25_000
    )


def test_a_shaking_hand_is_not_taken_for_a_lamp():
    rig, hand = Rig(), np.random.default_rng(0)
    whole = rig.scene
    for shift in hand.integers(-4, 5, (80, 2)):
        rig.scene = np.roll(whole, shift, (0, 1))
        rig.run(1, 1)
        assert rig.loop.exposure.mains_hz == 60


def test_a_flicker_that_is_too_bright_to_avoid_is_not_chased():
    records = Rig(flicker=50).run(8, 60)[-20:]
    assert np.ptp(values(records, "brightness")) > 0.02 and np.ptp(values(records, "exposure")) == 0


def test_a_still_is_as_bright_as_the_viewfinder_whatever_its_own_exposure():
    rig = Rig()
    viewed = rig.run(1 / 200, 25)[-1]
    assert (
        viewed.digital_gain > 2 and rig.loop.capture(rig.frame(1 / 200)).exposure_gain == viewed.digital_gain
    )
    frame = rig.frame(1 / 100)
    longer = replace(frame, metadata=frame.metadata | {"ExposureTime": 2 * viewed.exposure_time})
    still, pipeline = rig.loop.capture(longer), isp.Pipeline()
    assert still.exposure_gain == pytest.approx(viewed.digital_gain / 2, 1e-3)
    np.testing.assert_array_equal(still.image, pipeline.develop(longer, still.gains, 8, still.exposure_gain))


def test_skipping_exposure_leaves_sensor_and_picture_alone():
    records = Rig(skip="exposure").run(1 / 4, 6)
    assert {(record.exposure_time, record.analogue_gain, record.digital_gain) for record in records} == {
        (10_000, 1, 1)
    }


def recorded(exposure, seed=0, **metadata):
    return replace(Readout().frame(small("flower"), SENSOR, exposure, seed=seed), metadata=metadata)


def test_files_get_the_gain_of_a_single_frame_without_its_flicker():
    frames = [recorded(0.4 + 0.004 * (-1) ** seed, seed) for seed in range(6)] + [recorded(0.2)] * 12
    alone = [isp.Pipeline(refine=False).process(frame).exposure_gain for frame in frames]
    loop = FrameLoop(refine=False)
    records = [loop.step(frame) for frame in frames]
    gains = values(records, "digital_gain")
    assert np.ptp(alone[:6]) > 0.01 and gains[:6] == pytest.approx(alone[0], 1e-5)
    assert gains[5] < gains[6] < gains[7] < gains[-1] == pytest.approx(alone[-1], 0.01)
    middle = records[6]
    np.testing.assert_array_equal(
        middle.result.image, loop.pipeline.render(middle.view, middle.gains, gains[6])
    )
    assert {(record.exposure, record.exposure_time) for record in records} == {(1, None)}


def test_a_recording_s_own_change_of_exposure_does_not_show():
    frames = [
        recorded(time / 10_000, ExposureTime=time, AnalogueGain=1.0) for time in (4000, 4000, 8000, 8000)
    ]
    records = simulate(frames, refine=False).records
    assert values(records, "exposure").tolist() == [1, 1, 2, 2]
    assert values(records, "digital_gain") * [1, 1, 2, 2] == pytest.approx(records[0].digital_gain, 0.03)


@pytest.mark.parametrize("time", [0, -5, "long", None, True, float("nan"), 1e300, [1]])
def test_metadata_that_is_no_exposure_is_ignored(time):
    record = FrameLoop(refine=False).step(recorded(0.3, ExposureTime=time, AnalogueGain=1.0))
    assert (record.exposure, record.exposure_time) == (1, None) and record.digital_gain > 1


def test_a_photograph_after_a_dark_raw_frame_gets_no_gain():
    loop, photograph = FrameLoop(refine=False), np.full((48, 64, 3), 40, np.uint8)
    assert loop.step(recorded(0.1)).digital_gain > 2
    assert loop.step(isp.Frame.from_array(photograph, sensor="srgb")).digital_gain == 1


def test_brightness_is_the_mean_linear_green(flat):
    assert FrameLoop(refine=False).step(flat()).brightness == pytest.approx(2400 / 3839, 1e-3)


def test_the_scenario_gets_four_times_darker_a_quarter_of_the_way_in():
    document = simulate(shoot(scene("pagoda")), scenario="exposure-step", frames=28).as_dict()
    exposure, brightness = (
        np.array([frame[key] for frame in document["frames"]]) for key in ("exposure", "brightness")
    )
    assert (exposure[:8] == 1).all()
    assert brightness / exposure / brightness[0] == pytest.approx([1] * 7 + [0.25] * 21, 0.02)
    step = document["summary"]["exposure_settling"]
    assert step["step"] == pytest.approx(4, 0.02) and step["overshoot"] < 0.05
    assert step["frames"] == np.flatnonzero(np.abs(exposure / 4 - 1) > 0.1)[-1] - 6 <= 15
    assert step["white_balance_degrees"] < 0.5
