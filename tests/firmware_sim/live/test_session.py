import gc
import weakref
from pathlib import Path

import cv2
import numpy as np
import pytest

import isp
from firmware_sim.live.session import LiveSession
from isp.metrics import angular_error
from isp.sources.camera.fake import fake_system
from isp.sources.camera.options import Rig

FAKE = "fake:mode=320x240,paced=no,scene=patches"


@pytest.fixture
def recording(tmp_path):
    """Ten frames of the sensor's thirteen: every fourth was lost."""
    isp.record(f"{FAKE},fault=drop,after=4,fps=50", tmp_path / "clip.isprec", 10)
    return tmp_path / "clip.isprec"


def run(session, frames):
    return [session.step() for _ in range(frames)]


def test_a_recording_plays_once_with_its_own_drops(recording):
    summary = isp.live(recording, serve=False)
    assert (summary.frames, summary.dropped, summary.problems) == (10, 3, ())


def test_going_round_again_is_no_drop(recording):
    summary = isp.live(recording, 30, serve=False)
    assert (summary.frames, summary.dropped) == (30, 9)


def test_a_cameras_drops_are_counted_exactly():
    with LiveSession(f"{FAKE},fault=drop,after=5") as session:
        stamps = [(session.step(), session.latest.frame.metadata["SensorTimestamp"])[1] for _ in range(21)]
    assert session.dropped == round((stamps[-1] - stamps[0]) / 33_333_000) - 20 == 5


@pytest.mark.parametrize("fps, period", [(None, 0.02), (10, 0.1)])
def test_files_are_paced_and_do_not_race_after_a_delay(recording, clock, fps, period):
    with LiveSession(recording, fps=fps) as session:
        run(session, 6)
        assert clock.now == pytest.approx(100 + 5 * period)
        clock.now = 200
        run(session, 6)
    assert clock.now == pytest.approx(200 + 3 * period)


def test_a_bad_file_in_a_folder_is_named_once_and_left_out(tmp_path):
    for name in "ac":
        cv2.imwrite(str(tmp_path / f"{name}.png"), np.full((48, 64, 3), 100, np.uint8))
    (tmp_path / "b.png").write_text("no image")
    summary = isp.live(tmp_path, 7, serve=False)
    assert summary.frames == 7 and len(summary.problems) == 1 and "b.png" in summary.problems[0]


def test_a_bad_last_file_does_not_start_a_second_round(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.full((48, 64, 3), 100, np.uint8))
    (tmp_path / "b.png").write_text("no image")
    summary = isp.live(tmp_path, serve=False)
    assert (summary.frames, len(summary.problems)) == (1, 1)


@pytest.mark.parametrize("apply", [True, False])
def test_only_apply_changes_the_cameras_gains(apply):
    with LiveSession(FAKE, apply=apply, awb="manual:r=3,g=2,b=5") as session:
        run(session, 12)
        light = session.feed.camera.device.light
    expected = (1.5, 2.5) if apply else (1 / light[0], 1 / light[2])
    assert session.latest.frame.metadata["ColourGains"] == pytest.approx(expected, rel=1e-3)


def test_locked_gains_hold_in_the_camera_too_and_follow_the_light_once_unlocked():
    with LiveSession(FAKE, apply=True, refine=False) as session:  # the fake's scene averages to grey
        camera, (red, green, blue) = session.feed.camera, session.step().gains
        session.set_locked(True)
        camera.rig.kelvin = 3000
        assert {record.gains for record in run(session, 12)} == {(red, green, blue)}
        assert session.latest.frame.metadata["ColourGains"] == (red / green, blue / green)
        session.set_locked(False)
        assert angular_error(np.reciprocal(run(session, 25)[-1].gains), camera.device.light) < 1


def test_a_stall_ends_the_run_and_closes_the_camera():
    sessions = []
    summary = isp.live(f"{FAKE},fault=stall,after=8", serve=False, ready=lambda s, _: sessions.append(s))
    assert summary.frames == 6 and "no frame came" in summary.problems[0]  # two went on warming up
    assert not sessions[0].feed.camera.device.is_open


def test_ctrl_c_gives_the_summary_and_closes_the_camera():
    sessions = []

    def interrupt(_, done, __):
        if done == 3:
            raise KeyboardInterrupt

    summary = isp.live(FAKE, 100, port=0, ready=lambda s, _: sessions.append(s), progress=interrupt)
    assert (summary.frames, summary.interrupted) == (3, True)
    assert not sessions[0].feed.camera.device.is_open


def test_the_loop_keeps_only_the_latest_frame():
    with LiveSession(FAKE) as session:
        session.step()
        held = weakref.ref(session.latest.frame), weakref.ref(session.latest.record)
        run(session, 70)
        gc.collect()
        assert [reference() for reference in held] == [None, None] and len(session.latest.laps) == 60


def test_a_target_tunes_the_loop_but_costs_no_frames(tmp_path):
    target = Path(tmp_path, "target.toml")
    target.write_text("gain_delay = 5\ncosts_ms.front_end = 500\n")
    with LiveSession(FAKE, target=target, interval=2) as session:
        records = run(session, 8)
    assert records[-1].gains_from == 2 and [r.recognised for r in records] == [True, False] * 4


def stated(session):
    return tuple(session.latest.frame.metadata[name] for name in ("ExposureTime", "AnalogueGain"))


@pytest.mark.parametrize("options, light", [("", 4), (",model=imx708,board=pi5,fault=drop,after=4", 1 / 4)])
def test_the_fake_s_exposure_follows_a_fourfold_step(options, light):
    with LiveSession(FAKE + options, refine=False) as session:
        before = run(session, 22)[-1]
        session.feed.camera.rig.brightness = light
        errors = np.array([record.exposure for record in run(session, 20)]) * light / before.exposure - 1
    assert np.abs(errors[15:]).max() < 0.1 and (errors * np.sign(1 - light)).max() < 0.05


@pytest.mark.parametrize("apply, fps, changes", [(True, 30, True), (False, 30, False), (True, 20, False)])
def test_only_apply_changes_a_pi_s_exposure_and_only_where_it_can_tell_the_mains(
    monkeypatch, apply, fps, changes
):
    rig = Rig(paced=False, brightness=4)
    monkeypatch.setattr("isp.sources.camera.capture.pi_system", lambda: fake_system(rig))
    with LiveSession("pi:mode=320x240", apply=apply, fps=fps, refine=False) as session:
        run(session, 12)
    assert (stated(session) != (10_000, 1)) == changes
    assert any("Set mains_hz" in warning for warning in session.warnings) == (fps == 20)


@pytest.mark.parametrize("fixed", [{"exposure": 2000}, {"gain": 2}, {"exposure": 4000, "gain": 2}], ids=str)
def test_what_the_user_has_fixed_stays_and_the_rest_makes_up_for_it(fixed):
    options = "".join(f",{name}={value}" for name, value in fixed.items())
    with LiveSession(f"{FAKE},brightness=0.2{options}", refine=False) as session:
        last = run(session, 24)[-1]
    time, gain = stated(session)
    assert (time, gain) == (fixed.get("exposure", time), fixed.get("gain", gain))
    alone = isp.Pipeline().process(session.latest.frame).exposure_gain
    assert last.digital_gain == pytest.approx(alone, 0.05) and (alone < 2) == (len(fixed) == 1)


def test_a_lock_holds_the_exposure_in_the_camera_too():
    with LiveSession(FAKE, refine=False) as session:
        run(session, 14)
        held = stated(session)
        session.set_locked(True)
        session.feed.camera.rig.brightness = 0.25
        run(session, 14)
    assert stated(session) == held and session.summary().exposure_time == held[0]


def test_a_camera_that_takes_no_exposure_does_not_stop_white_balance():
    with LiveSession(f"{FAKE},fault=deaf,brightness=0.15", refine=False) as session:
        session.step()
        session.feed.camera.rig.kelvin = 3000
        last = run(session, 50)[-1]
    assert angular_error(np.reciprocal(last.gains), session.feed.camera.device.light) < 1
    assert last.digital_gain > 2
