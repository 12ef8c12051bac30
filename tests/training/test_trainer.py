"""A user's own category, from boxes to a model that refines the light."""

import json

import cv2
import numpy as np
import pytest

import isp
from isp.cli import main
from isp.metrics import angular_error
from tests.photographs import CCM, DAYLIGHT

SENSOR = isp.Sensor("cam", 0, 65535, CCM, DAYLIGHT)
SAND = np.array([0.42, 0.3, 0.16])
SMALL = {"words": 16, "colour_words": 24, "jobs": 1}


def beach(seed, sand):
    """Coloured blocks, over grainy sand from a random row down; its light; the sand's box."""
    rng = np.random.default_rng(seed)
    linear = np.kron(rng.uniform(0.15, 0.5, (6, 8, 3)), np.ones((20, 20, 1)))
    top = int(rng.integers(30, 80))
    if sand:
        linear[top:] = SAND * rng.normal(1, 0.02, 3) * rng.uniform(0.5, 1.5, (120 - top, 160, 1))
    light = DAYLIGHT * np.array([rng.uniform(0.85, 1.15), 1, rng.uniform(0.85, 1.15)])
    pixels = np.rint(linear @ np.linalg.inv(CCM).T * light * 60000).astype(np.uint16)
    return pixels, light, f"sand:0,{top},160,{120 - top}" if sand else ""


@pytest.fixture(scope="module")
def beaches(tmp_path_factory):
    folder = tmp_path_factory.mktemp("beaches")
    SENSOR.save(folder / "sensors" / "cam.json")
    SENSOR.save(folder / "sensors" / "twin.json")
    (folder / "categories.json").write_text('{"1": "sand"}')
    lines = ["file,sensor,r,g,b,split,boxes"]
    for i in range(40):
        pixels, (r, g, b), box = beach(i, i % 2)
        cv2.imwrite(str(folder / f"{i}.png"), pixels[..., ::-1])
        lines.append(f'{i}.png,{"cam" if i < 20 else "twin"},{r},{g},{b},train,"{box}"')
    lines.append("never-read.png,cam,1,1,1,test,")
    (folder / "frames.csv").write_text("\n".join(lines))
    return folder


def unseen(model, sand):
    pipeline = isp.Pipeline(model=model)
    for seed in range(100, 110):
        pixels, light, _ = beach(seed, sand)
        yield pipeline.process(isp.Frame.from_array(pixels, sensor=SENSOR)), light


def test_a_new_category_is_found_and_refines_the_light(beaches, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("isp.training.network.ITERATIONS", 60)
    path = tmp_path / "sand.npz"
    options = ["--words", "16", "--colour-words", "24", "--support-vectors", "12", "--validate", "--json"]
    assert main(["train", str(beaches), "-o", str(path), "--jobs", "1", *options]) == 0
    card, model = json.loads(capsys.readouterr().out), isp.Model.load(path)
    assert card["frames"] == {beaches.name: 40}
    assert card["leave_one_sensor_out"]["sand"]["twin"]["true_positives_at_5"] == 1
    assert len(model.features[0].support) == 12
    np.testing.assert_allclose(model.categories[0].colour.centre, SAND[::2] / SAND[1], atol=0.02)

    assert not any(result.categories["sand"].detected for result, _ in unseen(model, False))
    errors = [angular_error([r.initial_illuminant, r.illuminant], light) for r, light in unseen(model, True)]
    before, after = np.mean(errors, axis=0)
    assert after < before / 2


@pytest.mark.parametrize("descriptor, grid_step", [("sift", 16), ("w-sift", 10), ("centile", 10)])
def test_each_published_descriptor_trains_and_runs(beaches, descriptor, grid_step):
    model = isp.train(beaches, "paper", descriptors=[descriptor], grid_step=grid_step, **SMALL)
    for sand in (False, True):
        assert (
            np.mean([result.categories["sand"].detected == sand for result, _ in unseen(model, sand)]) >= 0.9
        )


def test_a_seed_gives_one_model_here_and_on_workers(beaches):
    first, second = (isp.train(beaches, "paper", **SMALL | {"jobs": jobs}) for jobs in (1, 2))
    np.testing.assert_array_equal(first.categories[0].weights, second.categories[0].weights)


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"recipe": "best"}, "default"),
        ({"descriptors": ["surf"]}, "sift"),
        ({"words": 1}, "2 to"),
        ({"grid_step": 2}, "grid step"),
    ],
)
def test_bad_options_name_the_choices(beaches, options, cause):
    with pytest.raises(isp.IspError, match=cause):
        isp.train(beaches, **options)


@pytest.mark.parametrize(
    "index, cause",
    [
        ("file,sensor\n{0}/0.png,srgb", "mask or boxes"),
        ("file,sensor,boxes\n{0}/0.png,srgb,\n{0}/1.png,srgb,", "sky covers 25% of 0 frames"),
        ("file,sensor,boxes\nlost.png,srgb,", "line 2"),
    ],
)
def test_a_dataset_that_cannot_teach_says_why(beaches, tmp_path, index, cause):
    (tmp_path / "frames.csv").write_text(index.format(beaches))
    with pytest.raises(isp.IspError, match=cause):
        isp.train(tmp_path, **SMALL)


@pytest.mark.parametrize("combine", ["product", "mkl"])
def test_corrected_features_and_their_combinations_train_and_run(beaches, tmp_path, combine):
    features, path = "c-sift@gray-edge,joint-rgb-sift@local-gray-edge:region=60", tmp_path / "model.npz"
    isp.train(beaches, "paper", descriptors=features, combine=combine, grid_step=20, **SMALL).save(path)
    assert (isp.Model.load(path).kernel_weights is None) == (combine == "product")
    for sand in (False, True):
        assert all(result.categories["sand"].detected == sand for result, _ in unseen(path, sand))
    (done,) = isp.run(beaches / "1.png", model=path, awb="gray-edge", black=0, taps=tmp_path)
    manifest = json.loads((done.taps / "manifest.json").read_text())
    stages = {stage["name"]: stage for stage in manifest["stages"]}
    assert stages["normalise@local-gray-edge:region=60"]["signal"] == "balanced"
