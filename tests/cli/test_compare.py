"""`isp compare` on small made-up sets, in each layout that it reads."""

import csv
import shutil

import pytest

import isp
from isp.sources.classes import ClassSet
from isp.studies.comparison import histograms
from tests.stripes import CLASSES, write_stripes

QUICK = {"words": 8, "grid_step": 40, "jobs": 1}
WORDS = ["--words", 8, "--grid-step", 40, "--jobs", 1]


@pytest.fixture
def folders(tmp_path):
    for c, label in enumerate(CLASSES):
        for i in range(10):
            write_stripes(tmp_path / "set" / label / f"{i}.png", label, [c, i])
    return tmp_path / "set"


@pytest.fixture
def voc(tmp_path):
    root = tmp_path / "VOCdevkit" / "VOC2007"
    (lists := root / "ImageSets" / "Main").mkdir(parents=True)
    for name, first in (("trainval", 0), ("test", 100)):
        shown = {f"{first + i:06}": ("blue", "red")[i % 2] for i in range(10)}
        for image, label in shown.items():
            write_stripes(root / "JPEGImages" / f"{image}.jpg", label, int(image))
        (lists / f"{name}.txt").write_text("\n".join(shown) + "\n")
        for label in ("blue", "red"):
            marks = [1 if shown[image] == label else -1 for image in shown]
            marks[:2] = 0, 0
            lines = (f"{image} {mark:2}\r\n" for image, mark in zip(shown, marks, strict=True))
            (lists / f"{label}_{name}.txt").write_text("".join(lines))
    return root


def test_every_feature_pair_and_mkl_is_scored(isp_command, folders, tmp_path):
    outputs = ["--json", "--csv", "a.csv", "--report", "a.html", "--no-cache"]
    features = ["rgb-sift@local-gray-world", "centile@none", "sift"]
    (found,) = isp_command("compare", folders, "--features", ",".join(features), *WORDS, *outputs).json
    assert list(found["mean_ap"]) == features and found["classes"] == sorted(CLASSES)
    assert found["mean_ap"]["centile@none"] == 1 and found["mean_ap"][features[0]] < 0.95
    results = found["results"]
    assert [r["kind"] for r in results.values()] == ["feature"] * 3 + ["pair"] * 3 + ["product", "mkl"]
    assert results["sift"]["ap"]["=<b>$across$"] == 1 and results["sift"]["milliseconds"] > 0
    low, high = results["sift"]["interval"]
    assert low < results["sift"]["mean_ap"] < high
    assert found["chosen"] == "centile@none"
    weights = results["mkl"]["weights"]["red"]
    assert max(weights, key=weights.get) == "centile@none"
    with open("a.csv", encoding="utf-8") as file:
        assert [row["name"] for row in csv.DictReader(file)] == list(results)
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "<b>" not in page and page.count("<img") == 3


def test_a_second_run_only_fits_until_an_image_changes(folders, tmp_path, monkeypatch):
    options = {"cache": tmp_path / "cache", **QUICK}
    first = isp.compare(folders, "sift,centile", **options)
    assert (
        isp.compare(folders, "centile", cache=False, **QUICK).mean_ap["centile"] == first.mean_ap["centile"]
    )
    with monkeypatch.context() as patch:
        patch.setattr(histograms, "Viewer", None)
        patch.setattr(histograms, "learn_vocabularies", None)
        assert isp.compare(folders, "sift,centile", **options).as_dict() == first.as_dict()
    for entry in (entries := list(options["cache"].iterdir())):
        entry.write_bytes(b"damaged")
    assert isp.compare(folders, "sift,centile", **options).mean_ap == first.mean_ap
    write_stripes(folders / "red" / "1.png", "blue", 0)  # a test image, so the words stay
    isp.compare(folders, "sift,centile", **options)
    assert len(list(options["cache"].iterdir())) == len(entries) + 2


def test_the_order_of_the_features_changes_no_figure(folders, tmp_path):
    first, second = (isp.compare(folders, f, cache=tmp_path, **QUICK) for f in ("colour,sift", "sift,colour"))
    assert first.mean_ap == second.mean_ap and first.mean_ap["colour"] != first.mean_ap["sift"]
    assert first.gain("sift", "sift") == (0, (0, 0))


@pytest.mark.parametrize("relight", ["global", "varying"])
def test_relighting_defeats_plain_colour_and_touches_only_test(folders, tmp_path, relight):
    plain, relit = (
        isp.compare(folders, "centile@none,sift@local-gray-world", relight=how, cache=tmp_path / "c", **QUICK)
        for how in (None, relight)
    )
    assert relit.mean_ap["centile@none"] < plain.mean_ap["centile@none"] == 1
    assert relit.results["sift@local-gray-world"].ap["=<b>$across$"] == 1
    assert relit.results["mkl"].cross_validated == plain.results["mkl"].cross_validated


def test_voc_is_read_as_distributed_and_difficult_images_do_not_count(isp_command, voc):
    images = ClassSet.open(voc.parents[1])
    assert images.classes == ["blue", "red"] and images.test.marks[0].tolist() == [0, 0, *[1, -1] * 4]
    ran = isp_command("compare", voc.parent, "--features", "centile@none", *WORDS, "--no-cache")
    assert ran.code == 0 and "mean AP 1.000 on test" in ran.out
    (voc / "ImageSets/Main/red_test.txt").write_text("000100 yes")
    assert "red_test.txt: image 000100 has no label" in isp_command("compare", voc).refusal()


def test_splits_come_from_the_index_or_the_folders(folders, tmp_path):
    rows = [
        f"{c}/{i}.png,srgb,{c},{'test' if i < 3 else 'train'}" for c in ("red", "blue") for i in range(10)
    ]
    for split in ("Train", "test"):
        shutil.copytree(folders, tmp_path / "split" / split)
    (folders / "frames.csv").write_text("\n".join(["file,sensor,label,split", *rows]))
    for path, sizes in ((folders, (2, 14, 6)), (tmp_path / "split", (3, 30, 30))):
        images = ClassSet.open(path)
        assert (len(images.classes), len(images.train.rows), len(images.test.rows)) == sizes


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--features", "surf"], "c-sift"),
        (["--features", "sift@retinex"], "local-"),
        (["--features", "sift,sift"], "each once"),
        (["--words", 5000], "2 to 4096"),
        (["--relight", "dim"], "global or varying"),
        (["--jobs", 0], "1 or more"),
        (["--csv", "set/red/0.png"], "would be overwritten"),
        (["--grid-step", 40, "--no-cache"], "fewer words"),
    ],
)
def test_bad_options_are_refused(isp_command, folders, words, cause):
    assert cause in isp_command("compare", folders, *words).refusal()


def test_bad_sets_are_refused(isp_command, folders):
    assert "cannot read it" in isp_command("compare", "nowhere").refusal()
    assert "fewer than two classes" in isp_command("compare", folders / "red").refusal()
    (folders / "red" / "0.png").write_bytes(b"not an image")
    assert "0.png" in isp_command("compare", folders, *WORDS, "--no-cache").refusal()
    for path in sorted((folders / "red").iterdir())[1:]:
        path.unlink()
    assert "red has no test image" in isp_command("compare", folders).refusal()


def test_it_runs_where_the_users_cache_cannot_be_written(folders, tmp_path, monkeypatch):
    (blocked := tmp_path / "a file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(blocked))
    assert isp.compare(folders, "colour", **QUICK).classes == [*CLASSES]
    with pytest.raises(isp.IspError, match="a file"):
        isp.compare(folders, "colour", cache=blocked, **QUICK)
