"""The sweep of widths, and the search for a table."""

import cv2
import numpy as np
import pytest
from numba.core.event import install_recorder

import isp
from isp.metrics import angular_error
from isp.precision import SIGNALS
from isp.settings import Settings
from isp.studies.profiling.worst_case import inventory, total_bytes
from isp.studies.sweep.trials import FRONT_END_SIGNALS
from tests.photographs import SENSOR, scene, shoot

LIGHTS = [(0.43, 1, 0.77), (0.61, 1, 0.52), (0.52, 1, 0.69), (0.71, 1, 0.47)]


@pytest.fixture
def dataset(tmp_path):
    """Flat frames, so that gray-world's gains are one over each light."""
    SENSOR.save(tmp_path / "sensors" / "camera.json")
    rows = ["file,sensor,split"]
    for i, light in enumerate(LIGHTS):
        cv2.imwrite(
            str(tmp_path / f"{i}.png"),
            np.full((8, 8, 3), 256 + 2000 * np.array(light[::-1]) + 0.5, np.uint16),
        )
        rows.append(f"{i}.png,camera,{'train' if i < 3 else 'test'}")
    (tmp_path / "frames.csv").write_text("\n".join(rows))
    return tmp_path


def test_the_error_of_a_narrow_gain_is_that_of_rounding_it(dataset):
    swept = isp.sweep(dataset, signals="gain", refine=False)
    lights = np.array(LIGHTS[:3])
    rounded = 4 / np.floor(4 / lights + 0.5)
    cosines = (
        (lights * rounded).sum(axis=1) / np.linalg.norm(lights, axis=1) / np.linalg.norm(rounded, axis=1)
    )
    by_format = {row["format"]: row for row in swept.rows()}
    assert by_format["UQ4.2"]["mean_error"] == pytest.approx(np.degrees(np.arccos(cosines)).mean(), 1e-3)
    assert by_format["UQ4.2"]["psnr"] < by_format["UQ4.12"]["psnr"]
    assert (swept.split, swept.baseline.frames) == ("train", 3)


def test_too_little_range_saturates(dataset):
    widths = isp.sweep(dataset, signals="gain", shrink="range", step=1, refine=False).widths
    assert [width.table.notation("gain") for width in widths] == [
        f"UQ{whole}.12" for whole in (4, 3, 2, 1, 0)
    ]
    assert widths[3].trial.saturations > widths[2].trial.saturations


def test_no_width_compiles_anything(dataset):
    isp.Pipeline(backend="numba").process(frame := isp.read(dataset / "0.png", sensor=SENSOR))
    isp.Pipeline(precision="float").process(frame)
    with install_recorder("numba:compile") as compiled:
        swept = isp.sweep(dataset, step=8, frames=1, refine=False, backend="numba")
    assert len(swept.widths) > 10 and not compiled.buffer


def test_a_budget_gives_a_smaller_table_and_leaves_unused_signals_alone(dataset):
    path, signals = dataset / "narrow.toml", ["gain", "linear", "shading"]
    swept = isp.sweep(dataset, path, budget=0.2, signals=signals, step=4, refine=False)
    table, fixed, choice = isp.Precision.load(path), isp.Precision(), swept.choice
    assert swept.idle == ["shading"] and table.formats["shading"] == fixed.formats["shading"]
    assert table.formats["linear"].bits < 14 and all(
        choice.memory[k] < choice.memory_before[k] for k in choice.memory
    )
    assert (choice.check_split, choice.checked.frames) == ("test", 1) and choice.checked.mean_error <= 0.2


def test_a_table_fitted_to_one_frame_suits_another_light(tmp_path):
    """The card's gains are almost 2, 1 and 2, which need no fraction."""
    cv2.imwrite(str(card := tmp_path / "card.png"), np.full((8, 8, 3), (1255, 2256, 1256), np.uint16))
    table = isp.sweep(card, budget=0.2, signals="gain", sensor=SENSOR, refine=False).choice.table
    frame = shoot(np.full((8, 8, 3), 0.5), LIGHTS[0])
    gains = isp.Pipeline(precision=table, refine=False).process(frame).gains
    assert angular_error(1 / np.array(gains), LIGHTS[0]) < 0.2


def test_a_stage_for_one_size_of_frame_goes_without_the_built_in_scenes(tmp_path):
    cv2.imwrite(str(card := tmp_path / "card.png"), np.full((8, 8, 3), 2000, np.uint16))
    stages = {"after-gamma": lambda picture, frame: picture * {(8, 8): 1}[frame.size]}
    swept = isp.sweep(card, budget=0.2, signals="gain", step=8, sensor=SENSOR, refine=False, stages=stages)
    assert swept.built_in == 0 and "built-in scenes" in swept.warnings[-1]


def test_a_budget_that_cannot_be_met_writes_nothing(dataset):
    swept = isp.sweep(dataset, dataset / "narrow.toml", budget=1e-9, signals="gain", step=8, refine=False)
    assert "not written" in swept.failures()[0] and not (dataset / "narrow.toml").exists()


def test_a_table_that_could_overflow_is_refused_by_its_signal(dataset):
    (dataset / "wide.toml").write_text("[matrix]\nbits = 24\nfraction = 20")
    with pytest.raises(isp.IspError, match=r"matrix \(Q4.20\) could overflow"):
        isp.sweep(dataset, precision=dataset / "wide.toml")


def test_packed_memory_follows_the_width():
    frame = shoot(scene("flower")[:48, :64])
    narrow = isp.Precision().with_rows(viewfinder={"bits": 11, "fraction": 11})
    before, after = (total_bytes(inventory(frame, Settings(precision=table))) for table in ("fixed", narrow))
    assert (
        before["buffer_bytes"] - after["buffer_bytes"] == 3 * (320 * 240 + 64 * 48) * 4 // 8
    )  # and its cells
    assert before["table_bytes"] == after["table_bytes"]


def test_rows_come_out_while_the_sweep_runs(dataset):
    events, signals = (
        [],
        ["gain", "light", "balanced", "chi2", "kernel", "linear"],
    )  # more than one pass takes
    swept = isp.sweep(
        dataset,
        signals=signals,
        step=1,
        frames=1,
        refine=False,
        on_rows=events.append,
        progress=lambda task, *_: events.append(task),
    )
    _, _, earlier, second_pass, linears = events
    assert "linear" in second_pass and earlier + linears == swept.rows()


def test_frames_that_never_flip_do_not_let_recognition_be_destroyed(dataset):
    chosen = isp.sweep(dataset, budget=0.1, signals="kernel", frames=1).choice.table
    frame = shoot(scene("trees"))
    narrow, exact = (isp.Pipeline(precision=table).process(frame) for table in (chosen, "float"))
    assert exact.categories["foliage"].detected
    assert narrow.categories["foliage"].score == pytest.approx(exact.categories["foliage"].score, abs=0.5)


@pytest.mark.parametrize("exposure", [1.5, 0], ids=["clipped", "dark"])
def test_a_shared_front_end_gives_what_a_whole_run_does(exposure):
    frame = shoot(scene("pagoda"), exposure=exposure)
    view, later = isp.Pipeline().front_end(frame), [name for name in SIGNALS if name not in FRONT_END_SIGNALS]
    formats = isp.Precision().formats
    narrow = {
        name: {"bits": formats[name].bits - 3, "fraction": formats[name].fraction - 3} for name in later
    }
    pipeline = isp.Pipeline(precision=isp.Precision().with_rows(**narrow))
    pipeline.process(shoot(scene("trees"), (0.7, 1, 0.4)))  # leaves another frame's state behind
    finished, whole = pipeline.finish(view), pipeline.process(frame)
    assert finished.as_dict() == whole.as_dict() and np.array_equal(finished.image, whole.image)
