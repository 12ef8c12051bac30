import csv
import re
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

from isp.calibration.colorimetry import WAVELENGTHS
from isp.sources.readout import Readout
from isp.sources.virtual import EXPOSURE, VirtualSensor
from isp.studies.variation import identify
from isp.studies.variation.captured_units import paired_cameras
from isp.studies.variation.virtual_units import camera_models
from tests.charts import CORNERS, DUMP, chart_scene, shoot, shoot_dark_and_flat
from tests.variation import only_the_units, with_probes, with_rivals  # noqa: F401

SMALL = ["--max-scenes", "1", "--light", "D65", "--jobs", "1"]
QUICK = ["--max-scenes", "1", "--jobs", "1"]
CURVES = VirtualSensor().sensitivities
GAINS = {
    "a": (1, 1, 1),
    "b": (1.02, 1, 0.97),
    "c": (0.98, 1, 1.01),
    "d": (1.01, 1, 1.03),
    "e": (0.97, 1, 0.98),
}


def read_rows(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.usefixtures("with_probes")
def test_the_built_in_study_is_marked_as_illustrative(isp_command):
    ran = isp_command("vary", "--units", "3", *SMALL, "--csv", "rows.csv", "--report", "r.html")
    for text in (ran.out, Path("r.html").read_text("utf-8")):
        assert all(
            part in text for part in ("Yield (illustrative)", "matters most", "Worst units", "White points")
        )
    assert [row["unit"] for row in read_rows("rows.csv")] == [
        f"unit {n}" for n in (1, 2, 3) for _ in range(6)
    ]
    assert sorted(path.name for path in Path().iterdir()) == ["r.html", "rows.csv"]


def test_an_interrupted_study_keeps_the_units_that_it_finished(isp_command):
    Path("awb.py").write_text(
        "import os\ndef stop(*_):\n    if os.path.exists('rows.csv'):\n        raise KeyboardInterrupt\n"
        "    return 1, 1, 1\n"
    )
    Path("t.toml").write_text("noise = 0.1")
    assert (
        isp_command(
            "vary", "t.toml", "--units", "6", *SMALL, "--awb", "awb.py:stop", "--csv", "rows.csv"
        ).code
        == 130
    )
    rows = read_rows("rows.csv")
    assert len(rows) in range(6, 36, 6) and all(row["version"] == "1" for row in rows)


def test_camera_models_are_compared_and_a_bad_file_does_not_stop_them(isp_command):
    Path("curves").mkdir()
    for name, red in {"=low$x$": 0.8, "middle": 1, "<high>": 1.25}.items():
        table = np.column_stack([WAVELENGTHS, CURVES.T * (red, 1, 1)])
        np.savetxt(f"curves/{name}.csv", table, delimiter=",", header="wavelength,r,g,b", comments="")
    Path("curves/torn.json").write_text("{")
    ran = isp_command("vary", "curves", *SMALL, "--json", "--csv", "rows.csv", "--report", "r.html")
    (study,) = ran.json
    assert (ran.code, study["golden"], study["illustrative"]) == (1, "middle", False)
    assert "torn.json" in ran.messages[-1] and (study["left_out"], study["decision"]) == (1, "undecided")
    assert study["white_points"]["r"]["sd"] == pytest.approx(np.log(1.25))
    assert {row["unit"] for row in read_rows("rows.csv")} == {"'=low$x$", "middle", "<high>"}
    assert "<high>" not in Path("r.html").read_text("utf-8")


@pytest.mark.usefixtures("with_rivals")
def test_chart_shots_give_the_golden_unit_the_outlier_and_the_tolerances(isp_command, tmp_path):
    blacks = [64, 63, 65, 64.5, 63.5, 64]
    for (name, gains), black in zip((GAINS | {"odd": (1.3, 1, 1)}).items(), blacks, strict=True):
        camera = VirtualSensor(CURVES * np.array(gains)[:, None], Readout(black=black))
        shoot_dark_and_flat(tmp_path / "units" / name, camera)
        for light in ("D65", "A"):
            shoot(tmp_path / "units" / name / f"{light}.raw", camera, light)
    (study,) = isp_command("vary", "units", *DUMP, "--corners", CORNERS, *QUICK, "--json").json
    assert (study["golden"], study["shots"], [*study["outliers"]]) == ("a", 1, ["odd"])
    r, g, b = np.log([*GAINS.values()]).T
    written = tomllib.loads(Path("measured-tolerances.toml").read_text())
    assert written["sensitivity"] == pytest.approx(
        np.sqrt(np.var([r - g, g - b, b - r], axis=1, ddof=1).mean() / 2), rel=0.05
    )
    assert written["black_level"] == pytest.approx(np.std(blacks[:5], ddof=1), rel=0.05)
    assert written["crosstalk"] < 0.002 and written["shading"] < 0.002
    assert isp_command("vary", "measured-tolerances.toml", "--units", "1", *SMALL).code == 0


def test_a_file_for_each_unit_is_enough_and_crosstalk_is_measured(isp_command, tmp_path):
    for name, share in {"one": 0, "two": 0.06}.items():
        mixing = np.eye(3) * (1 - 1.5 * share) + share / 2
        shoot(tmp_path / "units" / f"{name}.raw", VirtualSensor(mixing @ CURVES))
    (study,) = isp_command(
        "vary", "units", *DUMP, "--black", "64", "--corners", CORNERS, *QUICK, "--json"
    ).json
    assert study["tolerances"]["crosstalk"] == pytest.approx(np.std([0, 0.06], ddof=1), rel=0.12)
    assert study["tolerances"]["sensitivity"] < 0.003


@pytest.mark.usefixtures("with_rivals")
def test_a_dataset_pairs_its_cameras_by_scene(isp_command, data):
    tau = (data / "tau").resolve()
    assert [len(unit.captures) for unit in paired_cameras(tau).items] == [144] * 3
    # The study gets 4 of those scenes, among all the rows that no other camera shares.
    Path("tau").mkdir()
    for folder in filter(Path.is_dir, tau.iterdir()):
        Path("tau", folder.name).symlink_to(folder)
    lines = (tau / "frames.csv").read_text("utf-8").splitlines(keepends=True)
    later = {f"shared_{number:04}" for number in range(5, 145)}
    Path("tau/frames.csv").write_text("".join(line for line in lines if later.isdisjoint(line.split(","))))
    (study,) = isp_command("vary", "tau", "--jobs", "1", "--json", "--csv", "rows.csv").json
    assert (study["shots"], len(study["units"]), len(read_rows("rows.csv"))) == (4, 3, 4 * 3 * 6)
    (golden,) = (unit for unit in study["units"] if unit["name"] == study["golden"])
    assert golden["mismatch"] == [0] * 6


def test_every_measured_camera_is_read(isp_command, data):
    cameras = camera_models(files := identify(data / "spectra").paths, [], 0)
    assert (len(cameras.items), cameras.problems) == (62, [])
    (study,) = isp_command("vary", *files[::10], *SMALL, "--json").json
    assert (len(study["units"]), study["problems"], study["broken"]) == (7, [], {})


@pytest.mark.parametrize(
    "words, hint",
    [
        (["--units", "0"], "1 to 100000"),
        (["--units", "1000000000"], "1 to 100000"),
        (["--seed", "-1"], "0 or more"),
        (["--min-yield", "95"], "such as 0.95"),
        (["--black", "64"], "--black has no use"),
        (["--max-scenes", "0"], "1 to 1000"),
        (["--budget", "speed=3"], "NAME=LIMIT"),
        (["--budget", "nan"], "NAME=LIMIT"),
        (["--light", "sun"], "daylight:KELVIN"),
        (["--scenes", "raw.png"], "measured light"),
        (["-o", "out.toml"], "--output has no use"),
        (["t.toml", "--csv", "t.toml"], "is an input"),
        (["--scenes", "raw.png", "--report", "raw.png"], "is an input"),
        (["t.toml", "--limits", "t.toml"], "is an input"),
        (["missing.toml"], "missing.toml"),
        (["empty"], "nothing to compare"),
        (["--jobs", "2", "--cluster", "never-contacted"], "Keep one"),
    ],
)
def test_bad_input_is_refused_in_one_line(isp_command, flat_png, words, hint):
    flat_png("raw.png")
    Path("t.toml").write_text("noise = 0.1")
    Path("empty").mkdir()
    assert hint in isp_command("vary", *words).refusal()


def batch(folder, curves, **readouts):
    """Six units that are alike, but for those whose readout is given by name."""
    for name in "abcdef":
        camera = VirtualSensor(curves.get(name, CURVES), readouts.get(name, Readout()))
        shoot_dark_and_flat(folder / name, camera)
        shoot(folder / name / "D65.raw", camera)
    return ["vary", folder, *DUMP, "--corners", CORNERS, *QUICK]


def test_each_unit_has_its_error_before_and_after_its_own_calibration(isp_command, tmp_path):
    words = batch(tmp_path / "units", {"f": (np.eye(3) * 0.82 + 0.06) @ CURVES})
    ran = isp_command(*words, "--report", "r.html")
    row = next(line for line in ran.out.splitlines() if line.startswith("f "))
    before, after = map(float, re.findall(r"([\d.]+) → [\d.]+ → ([\d.]+)", row)[-1])
    assert before > 1 > after and row.endswith("no → no → yes")
    assert re.search(r"Outliers\n.*\n.*\nf .*crosstalk", ran.out)
    for text in (ran.out.splitlines()[-1], Path("r.html").read_text("utf-8")):
        assert "Undecided" in text and "5 of 6" in text and "36 units" in text  # 0.9^36 < 0.025 < 0.9^35


def test_framing_and_background_do_not_count_against_a_unit(isp_command, tmp_path):
    for name, patch in {"orange": 6, "blue": 12}.items():
        (scene := chart_scene()).pixels[:, :35] = patch
        shoot(tmp_path / f"units/{name}.raw", VirtualSensor(), scene=scene)
    (study,) = isp_command("vary", "units", *DUMP, "--black", 64, "--corners", CORNERS, *QUICK, "--json").json
    assert max(way["mismatch"]["max"] for way in study["summaries"]) < 0.05


def test_a_unit_with_odd_shading_is_not_golden(isp_command, tmp_path):
    curves = {name: CURVES * np.array(gains)[:, None] for name, gains in GAINS.items()}
    curves["f"] = CURVES * [[1.01], [1], [0.99]]
    (study,) = isp_command(*batch(tmp_path / "units", curves, a=Readout(shading=(0.2,) * 3)), "--json").json
    assert [*study["outliers"]] == ["a"] and study["golden"] != "a"


@pytest.mark.parametrize(
    "tolerance, budget, answer",
    [
        ("noise = 0.01", 1, "One golden calibration is enough"),
        ("shading = 0.1", 0.1, "White-point calibration is needed"),
        ("black_level = 40", 0.15, "Per-unit calibration is needed"),
        ("peak_shift = 5", 0.01, "Even per-unit calibration is not enough"),
    ],
)
def test_a_study_ends_in_a_decision(isp_command, tolerance, budget, answer):
    """Six of six show a yield above 0.025^(1/6) = 54%, and none of six one below 46%."""
    Path("t.toml").write_text(tolerance)
    words = "vary", "t.toml", "--units", 6, *SMALL, "--budget", f"mismatch={budget}", "--min-yield", 0.5
    assert isp_command(*words).out.splitlines()[-1].startswith(answer)


def test_shots_may_share_a_light_and_a_clipped_one_is_named(isp_command, tmp_path):
    for name in "ab":
        for number, light in enumerate(("D65", "A", "D65")):
            shoot(tmp_path / f"units/{name}/{number}.raw", VirtualSensor(), light)
    shoot(tmp_path / "units/b/2.raw", VirtualSensor(), exposure=1.2)
    lights = ["--light", "D65", "--light", "A", "--light", "D65"]
    ran = isp_command("vary", "units", *DUMP, "--black", 64, "--corners", CORNERS, *lights, *QUICK)
    assert ran.code == 0 and any("b/2.raw: left out as clipped" in line for line in ran.messages)


def test_a_dim_a_noisy_and_a_spotty_unit_are_outliers_and_fail_the_pass_limits(isp_command, tmp_path):
    words = batch(units := tmp_path / "units", {}, e=Readout(full_well=1500), f=Readout(read_noise=20))
    for name in "gh":
        shutil.copytree(units / "a", units / name)
    shoot(units / "g/D65.raw", VirtualSensor(), exposure=0.3 * EXPOSURE)
    dark = np.fromfile(units / "h/dark.raw", np.uint16)
    dark[1000:51_000:2501] = 900
    dark.tofile(units / "h/dark.raw")
    shutil.copytree(units / "a", units / "i")
    ran = isp_command(*words, "--min-yield", 0.5, "--limits", "pass.toml")
    headline = ran.out.splitlines()[-1]
    assert headline.startswith("One golden") and "broken" not in headline and ran.code == 0
    named = "e (noise, dark noise)", "f (dark noise)", "g (sensitivity)", "h (defects)"
    assert all(each in headline for each in named)
    assert "sensitivity -70.0%" in ran.out and "defects 20 " in ran.out
    assert float(re.search(r"e +no +noise \+([\d.]+)%", ran.out)[1]) == pytest.approx(100, abs=6)
    assert any("let 5 of 9 units through" in line for line in ran.messages)

    line = ["calibrate", *DUMP, "--corners", CORNERS, "--limits", "pass.toml"]
    ran = isp_command(*line, units / "a", "-o", "golden.json")
    assert ran.code == 0 and ran.out.endswith("passes all its limits.\n")
    for name, fault in {"f": "dark noise", "g": "sensitivity", "h": "defects"}.items():
        ran = isp_command(*line, units / name, "--golden", "golden.json", "--json")
        assert [each["trait"] for each in ran.json[0]["limits"] if not each["passed"]] == [fault]
        assert ran.code == 1 and ran.messages[-1].startswith(f"error: {fault} is")
    assert "is an input" in isp_command(*line, units / "a", "-o", "pass.toml").refusal()
    assert "no [limits]" in isp_command(*line[:-1], "measured-tolerances.toml", units / "a").refusal()


def test_a_flat_frame_alone_is_held_against_the_limits_that_it_shows(isp_command, tmp_path):
    Path("t.toml").write_text("sensitivity = 0.02")
    isp_command("vary", "t.toml", "--units", 5, *SMALL, "--limits", "pass.toml")
    VirtualSensor().sensor.save("golden.json")
    _, flat = shoot_dark_and_flat(tmp_path / "red", VirtualSensor(CURVES * [[1.3], [1], [1]]))
    line = (
        "calibrate",
        "--flat",
        flat,
        "--light",
        "D65",
        *DUMP,
        "--golden",
        "golden.json",
        "--limits",
        "pass.toml",
    )
    ran = isp_command(*line)
    assert ran.code == 2 and "remove crosstalk, black_level and noise from [limits]" in ran.messages[-1]
    assert not Path("sensor.json").exists()
    text = Path("pass.toml").read_text("utf-8")
    Path("pass.toml").write_text(re.sub(r"\n(crosstalk|black_level|noise) = \[.*#.*", "", text), "utf-8")
    ran = isp_command(*line)
    assert ran.code == 1 and ran.out.endswith("fails its limits on R/G.\n")
    assert float(re.search(r"R/G is ([\d.]+),", ran.messages[-1])[1]) == pytest.approx(1.3, abs=0.02)
    # A golden file of another unit, here as red as the module, must not let it pass.
    VirtualSensor(CURVES * [[1.3], [1], [1]]).sensor.save("golden.json")
    ran = isp_command(*line)
    assert float(re.search(r"R/G is ([\d.]+),", ran.messages[-1])[1]) == pytest.approx(1.3, abs=0.02)


def test_limits_that_cannot_be_set_fail_the_command_but_not_the_study(isp_command):
    Path("t.toml").write_text("peak_shift = 5")
    for count, cause in ((2, "need 5 units"), (5, "no pass limits reach")):
        ran = isp_command("vary", "t.toml", "--units", count, *SMALL, "--budget", 0, "--limits", "pass.toml")
        assert ran.code == 1 and cause in ran.messages[-1] and "Yield" in ran.out
        assert not Path("pass.toml").exists() and "Wrote pass.toml" not in ran.messages
