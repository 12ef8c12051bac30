import csv
import json
import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import isp

# The angle between (1, 1, 1), which gray-world finds in a grey frame, and (2, 1, 1).
WARM_ERROR = math.degrees(math.acos(4 / math.sqrt(3 * 6)))
ROWS = """file,sensor,r,g,b,split,mask
grey.png,[red]a,1,1,1,test,sky.png
grey.png,b,2,1,1,test,none.png
grey.png,b,1,1,9,train,
"""


@pytest.fixture
def dataset(tmp_path, flat_png):
    folder = tmp_path / "set"
    flat_png("set/grey.png", (9000, 9000, 9000))
    for name, value in (("sky", 1), ("none", 0)):
        Image.fromarray(np.full((32, 64), value, np.uint8)).save(folder / f"{name}.png")
    for name in ("[red]a", "b"):
        isp.Sensor(ccm=np.eye(3), d65_white=(1, 1, 1)).save(folder / f"sensors/{name}.json")
    (folder / "frames.csv").write_text(ROWS)
    return folder


def test_errors_of_the_test_split_overall_and_per_sensor(isp_command, dataset):
    ran = isp_command("evaluate", "set", "--json", "--csv", "rows.csv")
    (scores,) = ran.json[0]["datasets"]
    assert (ran.code, scores["split"], scores["resolutions"]) == (0, "test", {"64x32": 2})
    means = {entry["name"]: entry["before"]["mean"] for entry in scores["errors"][:3]}
    assert means == pytest.approx({None: WARM_ERROR / 2, "[red]a": 0, "b": WARM_ERROR})
    counts = [(entry["category"], entry["positives"], entry["negatives"]) for entry in scores["recognition"]]
    assert sorted(counts) == [("foliage", 0, 2), ("sky", 1, 1)]
    rows = list(csv.DictReader(Path("rows.csv").read_text().splitlines()))
    assert [(row["warm"], row["sky_mask_coverage"]) for row in rows] == [("False", "1.0"), ("True", "0.0")]


def test_tables_and_report_show_estimators_side_by_side(isp_command, dataset):
    ran = isp_command("evaluate", "set", "--awb", "gray-world", "--awb", "max-rgb", "--report", "page.html")
    page = Path("page.html").read_text("utf-8")
    for text in (
        "Recognition: ",
        "Refinement: ",
        "Mean error on",
        "frames of 64x32",
        "[red]a",
        "max-rgb",
        f"{WARM_ERROR:.2f}",
    ):
        assert text in ran.out
        assert text in page
    assert "the worst frames with max-rgb" in page


def test_a_bad_row_is_named_and_the_rest_is_scored(isp_command, dataset):
    (dataset / "frames.csv").write_text(ROWS.replace("grey.png,[red]a", "lost.png,b"))
    ran = isp_command("evaluate", "set", "--split", "all", "--json")
    assert (ran.code, ran.json[0]["datasets"][0]["frames"]) == (1, 2)
    assert "frames.csv line 2" in ran.messages[-1]


@pytest.mark.parametrize("file, code", [("grey.png", 0), ("lost.png", 1)])
def test_a_dataset_with_nothing_to_score(isp_command, dataset, file, code):
    (dataset / "frames.csv").write_text(f"file,sensor\n{file},b\n")
    ran = isp_command("evaluate", "set", "--report", "page.html", "--csv", "rows.csv")
    assert ran.code == code
    assert ("nothing to score" in ran.out) == (code == 0)


@pytest.mark.parametrize(
    "words, cause",
    [
        (["--split", "validation"], "train or test or all"),
        (["--awb", "magic"], "gray-world"),
        (["--csv", "set/frames.csv"], "is an input"),
        (["--jobs", "0"], "jobs"),
        (["nowhere"], "not a dataset"),
    ],
)
def test_refusals(isp_command, dataset, words, cause):
    assert cause in isp_command("evaluate", "set", *words).refusal()


@pytest.mark.parametrize("flag, error", [("--daylight", 0), ("--no-daylight", WARM_ERROR)])
def test_daylight_can_be_hidden_from_the_estimator(isp_command, dataset, flag, error):
    Path("mine.py").write_text("def light(image, valid, sensor):\n    return sensor.d65_white or (2, 1, 1)\n")
    ran = isp_command("evaluate", "set", "--awb", "mine.py:light", flag, "--json")
    assert ran.json[0]["datasets"][0]["errors"][1]["before"]["mean"] == pytest.approx(error, abs=0.01)


def test_workers_give_the_same_figures(dataset):
    alone, spread = (json.dumps(isp.evaluate(dataset, split="all", jobs=jobs).rows()) for jobs in (1, 2))
    assert alone == spread


def test_gray_world_on_real_frames_matches_the_published_check(data):
    rows = isp.evaluate([data / "charts", data / "viewfinder"]).rows()
    assert len(rows) == 3 + 23
    assert rows[0]["file"].startswith("grass")
    assert rows[0]["initial_error"] == pytest.approx(8.5, abs=0.05)


def keep_baseline(isp_command, *words):
    Path("old.json").write_text(isp_command("evaluate", "set", "--no-refine", "--json", *words).out)


def test_a_worse_estimator_fails_against_a_baseline_and_its_frames_are_named(isp_command, dataset, flat_png):
    flat_png("set/warm.png", (9000, 9000, 9000))
    (dataset / "frames.csv").write_text(
        "file,sensor,r,g,b\n" + "grey.png,b,1,1,1\n" * 3 + "warm.png,b,2,1,1\n"
    )
    keep_baseline(isp_command)
    # These gains are right for one frame of the four, so the mean rises from a quarter to three quarters.
    words = ["evaluate", "set", "--awb", "manual:r=0.5,b=1", "--baseline", "old.json"]
    ran = isp_command(*words, "--json", "--report", "page.html")
    (change,) = ran.json[0]["baseline"]
    assert (ran.code, change["baseline_awb"], change["has_fallen"]) == (1, "gray-world", True)
    assert (change["was"], change["now"]) == pytest.approx((WARM_ERROR / 4, 3 * WARM_ERROR / 4), abs=0.01)
    assert [frame["file"] for frame in change["worse"]] == ["grey.png"] * 3
    assert "most on grey.png" in ran.messages[-1] and "FALLEN" in Path("page.html").read_text("utf-8")
    codes = [isp_command(*words, "--tolerance", WARM_ERROR / 2 + more).code for more in (-0.05, 0.05)]
    assert codes == [1, 0]


def test_a_moved_dataset_is_compared_on_the_frames_that_both_have(isp_command, dataset):
    keep_baseline(isp_command)
    dataset.rename("moved")
    ran = isp_command(
        "evaluate", "moved", "--no-refine", "--split=all", "--baseline=old.json", "--tolerance=0"
    )
    assert ran.code == 0 and "Accuracy has held" in ran.out and "The 2 that both have" in ran.messages[-1]
    assert (
        "other frames" in isp_command("evaluate", "moved", "--split=train", "--baseline=old.json").refusal()
    )


def test_each_estimator_meets_its_own_baseline(isp_command, dataset):
    keep_baseline(isp_command, "--awb=gray-world", "--awb=manual:r=9,b=9")
    ran = isp_command(
        "evaluate", "set", "--awb=manual:r=9,b=9", "--awb=max-rgb", "--baseline=old.json", "--json"
    )
    assert (ran.code, [each["baseline_awb"] for each in ran.json[0]["baseline"]]) == (
        0,
        ["manual:r=9,b=9", "gray-world"],
    )


def test_a_baseline_without_its_frames_still_gates_the_mean(isp_command, dataset):
    keep_baseline(isp_command)
    old = json.loads(Path("old.json").read_text())
    del old["datasets"][0]["frame_errors"]
    Path("old.json").write_text(json.dumps(old))
    ran = isp_command("evaluate", "set", "--awb=manual:r=9,b=9", "--baseline=old.json")
    assert ran.code == 1 and "lists no frames" in ran.messages[-2]


@pytest.mark.parametrize(
    "text, words, cause",
    [
        ("[]", [], "not an evaluation"),
        ('{"version": 1, "stages": []}', [], "not an evaluation"),
        ('{"version": 2}', [], "Upgrade"),
        ('{"datasets": []}', [], "no frame with a measured light"),
        ("{}", ["--tolerance=nan"], "tolerance = nan"),
        ("{}", ["--csv=old.json"], "is an input"),
    ],
)
def test_a_bad_baseline_is_refused(isp_command, dataset, text, words, cause):
    Path("old.json").write_text(text)
    assert cause in isp_command("evaluate", "set", "--baseline=old.json", *words).refusal()


def test_a_tolerance_needs_a_baseline(isp_command, dataset):
    assert "Add --baseline" in isp_command("evaluate", "set", "--tolerance=1").refusal()
