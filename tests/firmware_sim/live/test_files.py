"""Stills and clips: what passes from one file to the next, their pace, and their snapshots' commands."""

import shlex
from pathlib import Path

import cv2
import numpy as np
import pytest

import isp
from firmware_sim.live.feed import BACK, FORWARD
from firmware_sim.live.session import LiveSession
from firmware_sim.live.snapshots import Note, Snapshots
from isp.cli import main

FAKE = "fake:mode=320x240,paced=no"


def name_of_next(session):
    session.step()
    return Path(session.latest.frame.name).name[0]


@pytest.mark.parametrize("options", [{}, {"model": "paper"}, {"refine": False}], ids=str)
def test_each_still_gets_the_result_of_isp_run_in_every_round(stills, options):
    ran = isp.run(stills, **options)
    with LiveSession(stills, fps=0.7, paced=False, **options) as session:
        for alone in ran * 2:
            record = session.step()
            rendered = {"saturations": record.result.saturations}  # isp.run has made no picture
            assert record.result.as_dict() == alone.result.as_dict() | rendered
            assert (record.gains, record.digital_gain) == (alone.result.gains, alone.result.exposure_gain)


def test_stills_stay_two_seconds_each_also_after_a_delay(stills, clock):
    with LiveSession(stills) as session:
        times = [(session.step(), clock.now)[1] for _ in range(3)]
        clock.now = 200
        times += [(session.step(), clock.now)[1] for _ in range(2)]
    assert times == [100, 102, 104, 200, 202]


def test_a_frame_is_overdue_half_a_second_after_its_time_and_never_in_a_pause(stills, clock):
    with LiveSession(FAKE) as camera, LiveSession(stills) as files:
        camera.step(), files.step()
        clock.now += 0.4
        assert not camera.stall()
        clock.now += 0.2
        assert camera.stall().seconds == pytest.approx(0.6) and not files.stall()
        clock.now += 2
        assert files.stall()
        files.feed.pause()
        assert not files.stall()
        files.feed.play()
        assert not files.stall()


def test_a_clip_starts_afresh_and_the_time_between_clips_is_no_drop(stack):
    isp.record(f"{FAKE},scene=photo,kelvin=3000", "clips/a.isprec", 3)
    isp.record(f"{FAKE},kelvin=8000,fps=2", "clips/b.isprec", 3)
    with LiveSession("clips/b.isprec", paced=False) as alone, LiveSession("clips", paced=False) as both:
        assert [both.step().gains for _ in range(6)][3:] == [alone.step().gains for _ in range(3)]
    assert both.dropped == 0


def test_going_back_from_the_start_of_a_clip_drops_nothing_and_its_own_gap_still_counts(stack):
    isp.record(f"{FAKE},fault=drop,after=3", "clip.isprec", 4)  # one frame is lost after the second
    with LiveSession("clip.isprec", paced=False) as session:
        session.step()
        counts = []
        for way in BACK, FORWARD, FORWARD, FORWARD:
            session.feed.skip(way)
            session.step()
            counts.append((session.latest.fed.place[0], session.dropped))
    assert counts == [(4, 0), (1, 0), (2, 0), (3, 1)]


def test_a_lock_holds_the_gains_across_stills_and_clips(stills):
    isp.record(FAKE, stills / "b.isprec", 2)
    with LiveSession(stills, paced=False) as session:
        first = session.step()
        session.set_locked(True)
        for _ in range(4):
            record, pipeline = session.step(), isp.Pipeline()
            assert (record.gains, record.digital_gain) == (first.gains, first.digital_gain)
            wanted = pipeline.render(
                pipeline.front_end(session.latest.frame), first.gains, first.digital_gain
            )
            np.testing.assert_array_equal(record.result.image, wanted)
        session.set_locked(False)
    assert session.latest.record.gains == pipeline.process(session.latest.frame).gains and session.frames == 5


def picky(image, valid, sensor):
    red, _, blue = light = image.mean(axis=(0, 1))
    assert red < 4 * blue, "too red"
    return light


@pytest.mark.parametrize("way", [FORWARD, BACK])
def test_files_that_the_reader_or_the_given_estimator_refuses_are_left_out_either_way(stills, way):
    (stills / "bb.png").write_text("no image")
    with LiveSession(stills, paced=False, awb=picky) as session:
        played = name_of_next(session)
        for _ in range(3):
            session.feed.skip(way)
            played += name_of_next(session)
    assert played == "acac" and len(session.feed.problems) == 2
    assert any("b-flower" in problem and "too red" in problem for problem in session.feed.problems)


def test_a_refused_last_file_does_not_start_a_second_round(stills):
    (stills / "c-pagoda.isprec").unlink()
    summary = isp.live(stills, serve=False, awb=picky)
    assert (summary.frames, len(summary.problems)) == (1, 1)


def saved_and_made_again(session):
    name = Snapshots("my snapshots", session.options).save(session.latest)
    note = Note.load(f"my snapshots/{name}.json")
    assert main([*shlex.split(note.command)[1:], "-o", "again.png"]) == 0
    return note, cv2.imread(f"my snapshots/{name}.png"), cv2.imread("again.png")


@pytest.mark.parametrize(
    "options",
    [
        {"refine": False, "demosaic": "bilinear"},
        {"model": "paper", "stages": {"after-downscale": "own.py:dim"}},
    ],
    ids=["flags", "files"],
)
def test_a_stills_command_has_the_options_of_the_run(stills, options):
    Path("own.py").write_text("def dim(image, frame): return image * [0.5, 1, 1]")
    with LiveSession(stills, **options) as session:
        session.step()
        note, saved, again = saved_and_made_again(session)
    np.testing.assert_array_equal(saved, again)
    assert not note.remarks


@pytest.mark.parametrize("before, after", [(1.5, 0.4), (0.4, 1.5)])
def test_a_cameras_command_states_the_loops_gains_and_digital_gain(stack, before, after):
    with LiveSession(f"{FAKE},scene=photo,exposure=10000,gain=1,brightness={before}") as session:
        session.step()
        session.set_locked(True)
        session.feed.camera.rig.kelvin, session.feed.camera.rig.brightness = 3000, after
        record = session.step()
        note, saved, again = saved_and_made_again(session)
    assert np.array_equal(saved, again) and "--exposure-gain" in note.command
    (ran,) = isp.run("my snapshots/snapshot-0001.isprec", awb=note.command.partition("--awb ")[2].split()[0])
    assert ran.result.gains == record.gains == note.gains != record.result.gains
