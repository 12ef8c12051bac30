"""The library of `isp export --firmware`, on this machine. scripts/check-firmware takes it to the others."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import isp
from firmware_sim import Control, FrameLoop, Target, export, simulate
from firmware_sim.handover.library import Library
from firmware_sim.loop.step import LoopStep
from isp.result import RawStatistics
from isp.sources.camera.controls import ExposureLimits, Range
from tests.models import short_model
from tests.photographs import SENSOR, scene, shoot

TARGET = Target(control=Control(interval=3, spread=True))
FIRMWARE = {"firmware": True, "target": TARGET, "exposure_time": (20, 30_000)}
IMX219 = replace(SENSOR, name="tunings/my-imx219.json")


def noisy(frame, deviation, seed=0):
    pixels = frame.pixels + np.random.default_rng(seed).normal(0, deviation, frame.pixels.shape)
    return replace(frame, pixels=pixels.round().clip(0, 4095).astype(np.uint16))


@pytest.fixture(scope="module")
def frame():
    return noisy(shoot(scene("pagoda")[::2, ::2][:426], sensor=IMX219), 4)


def make(folder, *words):
    command = ["make", "--silent", "-C", folder, "OUT=out", "CFLAGS=-O1 -pedantic", *words]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def exported(frame, tmp_path_factory):
    made = export(frame, tmp_path_factory.mktemp("a firmware"), **FIRMWARE)
    built = make(made.folder, "out/check")
    assert built.returncode == 0, built.stderr
    return made


@pytest.fixture(scope="module")
def drive(exported, tmp_path_factory):
    """Runs driver.c on letters and pixels, and returns each frame's warnings, gains and picture's sum."""
    folder = tmp_path_factory.mktemp("driver")
    sources = Path(__file__).with_name("driver.c"), exported.folder / "out/libisp.a"
    subprocess.run(["cc", "-I", exported.folder, *sources, "-o", folder / "driver"], check=True)

    def run(*frames):
        for i, (_, pixels) in enumerate(frames):
            pixels.tofile(folder / str(i))
        words = [f"{letter}{i}" for i, (letter, _) in enumerate(frames)]
        lines = subprocess.check_output(["./driver", *words], cwd=folder, text=True).splitlines()
        return [[*map(int, line.split())] for line in lines]

    return run


def modelled(frame, statistics=None):
    pipeline = isp.Pipeline()
    view = pipeline.front_end(frame, statistics)
    gains = pipeline.estimate(view, pipeline.recognise(view)).gains
    return [*(round(4096 * gain) for gain in gains), int(pipeline.render(view, gains).sum())]


def test_with_garbage_in_its_scratch_it_gives_every_vector_and_step(exported):
    assert "refine" in [entry["name"] for entry in exported.manifest["stages"]]
    checked, count = make(exported.folder, "check"), len(exported.manifest["stages"])
    assert checked.returncode == 0, checked.stdout
    for line in (
        f"whole: {count} vectors",
        f"a row at a time: {count} vectors",
        f"{exported.manifest['firmware']['steps']} steps",
        "flash: ",
        "RAM: ",
    ):
        assert line in checked.stdout


def test_a_change_to_any_file_of_vectors_fails_the_check(exported, tmp_path):
    folder = shutil.copytree(exported.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("*.hex"))
    for entry in exported.manifest["stages"]:
        values = np.fromfile(path := folder / entry["file"], entry["dtype"])
        (values ^ (np.arange(len(values)) == len(values) - 1)).astype(values.dtype).tofile(path)
        ran = subprocess.run(["out/check"], cwd=folder, capture_output=True, text=True)
        assert (
            ran.returncode == 1
            and f"{entry['name']} differs first at element {len(values) - 1}." in ran.stdout
        )
        values.tofile(path)
    last = exported.manifest["firmware"]["steps"] - 1
    for name, change, cause in (
        ("result.bin", lambda data: bytes([data[0] ^ 1]) + data[1:], "light differs"),
        ("sequence.bin", lambda data: data[:-8] + bytes(8), f"step {last}: estimated differs"),
        ("chi2.bin", lambda data: data[:-4], "chi2.bin is too short"),
        ("chi2.bin", lambda data: data + bytes(4), "chi2.bin is too long"),
        ("input.bin", lambda data: bytes(9000) + data[9000:], "downscale differs"),
    ):
        (folder / name).write_bytes(change(data := (folder / name).read_bytes()))
        ran = subprocess.run(["out/check"], cwd=folder, capture_output=True, text=True)
        assert ran.returncode == 1 and cause in ran.stdout
        (folder / name).write_bytes(data)


def test_a_spread_recognition_is_no_part_of_a_step(exported, frame, drive):
    # At an interval of 3, the steps 0 and 3 start one. That of step 3 is due in step 5.
    steps = drive(*((letter, frame.pixels) for letter in "sssssssis"))
    scored, recognised = ([i for i, step in enumerate(steps) if step[k]] for k in (0, 1))
    assert scored == [0, 7], "only the first step and isp_recognise run the SVM"
    assert recognised == [2, 8], "a late one waits for isp_recognise, and the steps go on"


def test_the_simulation_counts_the_memory_that_spreading_takes(exported, frame):
    memory = simulate([frame] * 2, replace(TARGET, frame_buffers=1)).memory
    needed = exported.manifest["firmware"]["memory_bytes"]
    assert memory["buffer_bytes"] - frame.pixels.nbytes == pytest.approx(needed, rel=0.002)


@pytest.mark.parametrize(
    ("source", "time", "gain"),
    [
        ("fake:model=imx708,mode=320x240", [26, 32_334], [1024 / 912, 16]),
        ("a phone", None, None),
    ],
)
def test_the_exposure_limits_are_the_sensor_s_own_or_none(flat, tmp_path, source, time, gain):
    if not source.startswith("fake"):
        source = replace(flat(), sensor=replace(SENSOR, name=source))
    made = export(source, tmp_path, firmware=True, model=short_model())
    facts = made.manifest["firmware"]
    assert (facts["exposure_time"], facts["analogue_gain"]) == (time, gain)
    assert ("steer_sensor" in (made.folder / "isp.c").read_text("utf-8")) == bool(time)


def test_a_tuning_file_s_name_gives_the_range_that_no_option_does(exported):
    facts = exported.manifest["firmware"]
    assert (facts["exposure_time"], facts["analogue_gain"]) == ([20, 30_000], [1, 256 / 24])


def test_half_of_an_unknown_sensor_s_limits_is_refused(flat, tmp_path):
    with pytest.raises(isp.IspError, match="Give both"):
        export(flat(), tmp_path, firmware=True, analogue_gain=(1, 8))


def test_it_has_no_variables_and_calls_no_libc(exported):
    symbols = [
        line.split()[-2:]
        for line in subprocess.check_output(
            ["nm", "-A", exported.folder / "out/libisp.a"], text=True
        ).splitlines()
    ]
    defined = {name for kind, name in symbols if kind in "TtRr"}
    assert {name for _, name in symbols} - defined <= {"memcpy", "memset", "_GLOBAL_OFFSET_TABLE_"}
    assert "isp_table_sift_support" in defined


def test_rows_go_by_the_statistics_of_the_frame_before_or_by_given_ones(frame, drive):
    other = noisy(replace(frame, pixels=frame.pixels.clip(0, 3000)), 0)
    first, second = (isp.Pipeline().front_end(each).statistics for each in (frame, other))
    expected = [modelled(other, each) for each in (first, second, RawStatistics(2000, 3, 1900))]
    assert len({tuple(each) for each in expected}) == 3
    found = drive(*((letter, other.pixels) for letter in "rrgw"))
    assert [numbers for _, *numbers in found] == [*expected, modelled(other)]


def test_warnings_become_flags(exported, frame, drive):
    header = (exported.folder / "isp.h").read_text("utf-8")
    bits = {name: 1 << int(bit) for name, bit in re.findall(r"ISP_(\w+) = 1 << (\d+)", header)}
    dim = noisy(replace(frame, pixels=256 + (frame.pixels.clip(256) - 256) // 40), 100)
    cases = {
        "NOTHING_TO_MEASURE": (np.full_like(frame.pixels, 256), "measure"),
        "WRONG_PHASE": (np.roll(frame.pixels, 1, axis=1), "Bayer order"),
        "DROWNED": (dim.pixels, "drowns"),
    }
    for flag, (pixels, words) in cases.items():
        (warning,) = isp.Pipeline().process(replace(frame, pixels=pixels)).warnings
        assert words in warning and drive(("w", pixels))[0][0] == bits[flag]
    deep, clean = drive(("w", frame.pixels * 2), ("w", frame.pixels))
    assert deep[0] & bits["TOO_DEEP"] and clean[0] == 0


def test_the_readme_s_program_compiles_as_c_and_the_header_as_c_plus_plus(exported):
    program = re.search(r"```c\n(.*?)```", (exported.folder / "README.md").read_text("utf-8"), re.S)[1]
    for language in "c", *["c++"] * bool(shutil.which("g++")):
        command = ["cc", "-Wall", "-Werror", "-fsyntax-only", "-I", exported.folder, "-x", language, "-"]
        assert subprocess.run(command, input=program, text=True).returncode == 0


def test_a_sequence_of_the_user_s_frames_ends_as_the_frame_loop_does(exported, frame, tmp_path):
    warmer = noisy(shoot(scene("pagoda")[::2, ::2][:426], (0.7, 1, 0.45), sensor=IMX219), 4, seed=1)
    frames = [frame, frame, warmer, warmer, warmer]
    folder = export(frames, tmp_path, **FIRMWARE, sequence=5).folder
    loop = FrameLoop(TARGET)
    *_, last = (loop.step(each) for each in frames)
    written = np.fromfile(folder / "sequence.bin", "<i8")[-6:-3]
    np.testing.assert_allclose(written / 4096, last.written, atol=2 / 4096)
    assert (folder / "isp.c").read_bytes() == (exported.folder / "isp.c").read_bytes()
    shutil.copytree(
        exported.folder / "out",
        folder / "out",
        ignore=shutil.ignore_patterns("check"),
        copy_function=shutil.copy,
    )
    assert "5 steps are the model's" in make(folder, "--assume-old=out/libisp.a", "check").stdout


def test_a_plain_export_takes_a_firmware_s_place_but_not_that_of_an_edited_file(exported, frame, tmp_path):
    folder = shutil.copytree(exported.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("out"))
    (folder / "Makefile").write_text("mine")
    with pytest.raises(isp.IspError, match="Makefile: an export would replace it"):
        export(frame, folder, firmware=True, model=short_model())
    export(frame, folder, model=short_model())
    assert (folder / "Makefile").read_text() == "mine"
    assert not any((folder / name).exists() for name in ("isp.c", "sequence.bin", "harness", "native"))


def test_a_sequence_needs_frames_of_one_kind(frame, tmp_path):
    with pytest.raises(isp.IspError, match="one kind of frame"):
        export([frame, shoot(scene("trees")[:96, :128])], tmp_path, firmware=True, sequence=2)


def test_it_fits_a_megabyte_and_a_half_at_1640x1232(exported):
    stack = int(re.search(r"stack takes at most (\d+)", make(exported.folder).stdout)[1])
    pipeline, large = (
        isp.Pipeline(),
        isp.Frame.from_array(np.zeros((1232, 1640), np.uint16), "SRGGB12", SENSOR),
    )
    step = LoopStep(pipeline, Target(), ExposureLimits(Range(20, 30_000), Range(1, 16)))
    assert 1000 < stack <= 1_500_000 - Library(pipeline, large, step).memory_bytes


def test_what_is_kept_starts_as_the_pipeline_has_it(frame):
    pipeline = isp.Pipeline(model=short_model())
    pipeline.work.gains[:] = 7, 8, 9
    code = Library(pipeline, frame).files(RawStatistics(4095, 0), [frame])["isp.c"]
    assert re.search(r"start_of_gains\[3\][^;]*7,8,9", code) and "AT(int64_t, gains)[i] = " in code
