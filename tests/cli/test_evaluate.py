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
