import errno
import json
import os
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import isp
from isp import Frame, IspError, Recording, Sensor
from isp.sources import recording
from isp.sources.inputs import expand
from isp.sources.recorder import record
from isp.sources.recording import RecordingWriter
from isp.stages.unpack import samples_of
from tests.raw_files import write_dng

QUICK = "fake:paced=no,mode=320x240"


def small(value=100, **metadata):
    frame = Frame.from_array(np.full((4, 6), value, np.uint16), "SGRBG10", black=[1, 2, 3, 4.5])
    return replace(frame, metadata=metadata)


def written(path, *frames):
    with RecordingWriter(path) as writer:
        for frame in frames:
            writer.write(frame)
    return path


@pytest.mark.parametrize("options", ["hflip", "board=pi5", "fault=compressed"])
def test_a_replay_equals_the_live_frames(tmp_path, options):
    made = isp.record(f"{QUICK},{options}", tmp_path / "a.isprec", 3)
    pipeline = isp.Pipeline(model="paper")
    with isp.Camera(f"{QUICK},{options}") as camera:
        for item in expand(tmp_path):
            live, replayed = camera.capture(), item.read()
            assert_array_equal(replayed.pixels, live.pixels)
            for name in ("layout", "black", "white", "window", "sensor", "metadata"):
                assert getattr(replayed, name) == getattr(live, name)
            assert_array_equal(pipeline.process(replayed).image, pipeline.process(live).image)
    assert (made.frames, item.index, made.problem) == (3, 2, None)


def test_the_file_is_as_documented(tmp_path):
    frames = small(258, Lux=3.5, Tensor=[0.5] * 999, Odd=object()), small(7)
    magic, header, rest = written(tmp_path / "a.isprec", *frames).read_bytes().split(b"\n", 2)
    assert magic == b"viewfinder-isp recording"
    assert json.loads(header).items() >= {"version": 2, "format": "SGRBG10", "shape": [4, 6]}.items()
    assert len(rest) == 2 * (48 + 4096) and rest[:48] == b"\x02\x01" * 24
    note = {"black": [1, 2, 3, 4.5], "white": [1023] * 4, "metadata": {"Lux": 3.5}}
    assert json.loads(rest[48 : 48 + 4096]) == note


def test_linear_rgb_is_recorded_too(tmp_path):
    frame = Frame.from_array(np.arange(36, dtype=np.uint8).reshape(3, 4, 3))
    replayed = isp.read(written(tmp_path / "A.ISPREC", frame))
    assert replayed.white == (255,) * 4 and replayed.pixels.tolist() == frame.pixels.tolist()


@pytest.mark.parametrize("lost", [1, 4096, 4100])
def test_a_cut_recording_keeps_every_whole_frame(tmp_path, lost):
    path = written(tmp_path / "a.isprec", *map(small, (10, 20, 30)))
    os.truncate(path, path.stat().st_size - lost)
    assert [frame.pixels[0, 0] for frame in Recording.open(path)] == [10, 20]
    *whole, cut = expand(path)
    assert [item.read().pixels[0, 0] for item in whole] == [10, 20]
    with pytest.raises(IspError, match=r"frame 2: the recording was cut off here\. Its 2 whole"):
        cut.read()


def test_each_frame_is_in_the_file_before_the_next_is_taken(tmp_path):
    path, counts = tmp_path / "a.isprec", []
    isp.record(QUICK, path, 3, progress=lambda *_: counts.append(len(Recording.open(path))))
    assert counts == [1, 2, 3]


def test_a_full_disk_leaves_whole_frames_only(tmp_path, monkeypatch):
    room, write = [350_000], os.write  # after the first frame, which is written with the header

    def filling(descriptor, data):
        if not room[0]:
            raise OSError(errno.ENOSPC, "No space left on device")
        room[0] -= (count := write(descriptor, data[: room[0]]))
        return count

    monkeypatch.setattr(recording.os, "write", filling)
    made = isp.record(QUICK, tmp_path / "a.isprec", 9)
    monkeypatch.undo()
    kept = Recording.open(tmp_path / "a.isprec")
    assert (made.frames, len(kept), kept.is_cut) == (3, 3, False) and "No space left" in made.problem


def test_a_camera_that_fails_at_once_leaves_an_earlier_recording(tmp_path):
    before = written(tmp_path / "a.isprec", small()).read_bytes()
    with pytest.raises(IspError, match="busy"):
        isp.record("fake:fault=busy", tmp_path / "a.isprec")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_refusals(tmp_path):
    path = written(tmp_path / "a.isprec", small(), small())
    for call, cause in (
        (lambda: isp.record(path, path), "would be overwritten"),
        (lambda: isp.record(QUICK, tmp_path / "a.raw"), "End it in .isprec"),
        (lambda: isp.record(QUICK, path, 0), "frames is 0"),
        (lambda: isp.read(path), "holds 2 frames"),
        (lambda: written(tmp_path / "b.isprec", small(), isp.read(QUICK)), "not that of the frames before"),
    ):
        with pytest.raises(IspError, match=cause):
            call()
    path.write_bytes(path.read_bytes().replace(b'{"version": 2', b'{"version": 3', 1))
    with pytest.raises(IspError, match=r"a\.isprec: format version 3"):
        Recording.open(path)


def test_options_override_what_was_recorded(tmp_path):
    isp.record(QUICK, tmp_path / "a.isprec")
    frame = isp.read(tmp_path / "a.isprec", Sensor("mine", ccm=np.eye(3)), black=60)
    assert (frame.black[0], frame.black_source, frame.sensor.ccm[0]) == (
        60,
        "argument",
        (1, 0, 0),
    )
    assert frame.sensor.shading and frame.metadata["ExposureTime"] == 10_000
    assert not frame.sensor.tuning  # whose matrices would outrank the one given


def test_memory_does_not_grow_with_the_length(tmp_path):
    peaks = []
    for frames in (10, 10, 100):
        tracemalloc.start()
        isp.record(QUICK, tmp_path / "a.isprec", frames)
        assert sum(1 for _ in Recording.open(tmp_path / "a.isprec")) == frames
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


@given(
    st.integers(0, 450), st.sampled_from([b"", b"9", b"-", b'"', b"[", b"\n", b"\xff", b"e999", b"9" * 30])
)
def test_damage_gives_a_frame_or_one_line(tmp_path, place, junk):
    data = written(tmp_path / "a.isprec", small(Lux=1)).read_bytes()
    (tmp_path / "a.isprec").write_bytes(data[:place] + junk + data[place + 1 :])
    try:
        assert isp.read(tmp_path / "a.isprec").pixels.ndim == 2
    except IspError as error:
        assert "a.isprec" in str(error) and "\n" not in str(error)


def test_a_pi5_dump_of_several_compressed_frames_reads(tmp_path):
    group = bytes.fromhex("4206511457341230")
    (tmp_path / "v.raw").write_bytes((group * 4 + bytes(32)) * 32 * 3)
    items = expand(tmp_path / "v.raw", size="32x32", format="BGGR_PISP_COMP1", stride=64, black=4096)
    assert len(items) == 3
    assert samples_of(items[2].read())[31, 24:].tolist() == [
        47616,
        7424,
        53248,
        10496,
        55296,
        12544,
        48384,
        10240,
    ]


def test_a_left_justified_dump_renders_as_its_low_justified_copy_highlights_included(tmp_path):
    mosaic = np.random.default_rng(0).integers(64, 700, (48, 64), np.uint16)
    mosaic[:16] = 1023
    pipeline, results = isp.Pipeline(model="paper"), []
    for bits in (10, 16):
        (mosaic << (bits - 10)).astype("<u2").tofile(tmp_path / "a.raw")
        frame = isp.read(tmp_path / "a.raw", Sensor(black_16bit=4096), "64x48", f"SRGGB{bits}")
        results.append(pipeline.process(frame))
    assert results[0].illuminant == results[1].illuminant
    assert_array_equal(results[0].image, results[1].image)


def test_a_recording_of_dngs_renders_as_they_do(tmp_path):
    for name, stops, black in ("a", 0, 64), ("b", -2, 66):  # many cameras measure black for each shot
        tags = [(50730, "2i", 1, (stops, 1)), (50714, "H", 4, [black] * 4)]
        write_dng(tmp_path / f"{name}.dng", np.full((48, 64), 90, np.uint16), extra=tags)
    record(tmp_path, tmp_path / "both.isprec")
    pipeline, original = isp.Pipeline(model="paper"), isp.read(tmp_path / "b.dng")
    for options in {}, {"white": 1023}:
        frames = [item.read() for item in expand(tmp_path / "both.isprec", **options)]
        assert [frame.baseline_exposure for frame in frames] == [0, -2]
        assert np.array_equal(pipeline.process(frames[1]).image, pipeline.process(original).image)
