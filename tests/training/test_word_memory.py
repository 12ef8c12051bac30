"""The words' memory colours, learned from scenes in which gray-world is known to be wrong."""

import cv2
import numpy as np
import pytest

import isp
from isp.metrics import angular_error
from isp.sources.dataset import Dataset
from isp.training import word_memory
from tests.photographs import CCM, DAYLIGHT

SENSOR = isp.Sensor("cam", 0, 65535, CCM, DAYLIGHT)


def room(seed):
    """Grey tiles over a brown floor of any height, and their light."""
    rng = np.random.default_rng(seed)
    linear = np.kron(rng.uniform(0.2, 0.6, (6, 8, 1)), np.ones((8, 8, 3)))
    linear[rng.integers(10, 36) :] = 0.4, 0.2, 0.08
    light = DAYLIGHT * 2 ** (rng.uniform(-0.2, 0.8) * np.array([0.85, 0, -1]))
    return np.rint(linear @ np.linalg.inv(CCM).T * light * 60000).astype(np.uint16), light


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rooms")
    SENSOR.save(folder / "sensors" / "cam.json")
    lines = ["file,sensor,r,g,b"]
    for i in range(40):
        pixels, (r, g, b) = room(i)
        cv2.imwrite(str(folder / f"{i}.png"), pixels[..., ::-1])
        lines.append(f"{i}.png,cam,{r},{g},{b}")
    (folder / "frames.csv").write_text("\n".join(lines))
    return Dataset.open(folder).rows


@pytest.fixture
def untaught():
    return isp.Model(isp.Model.load().features[-1:], (), learned_step=True)


def test_the_words_learn_what_gray_world_gets_wrong(rows, untaught, monkeypatch, tmp_path):
    monkeypatch.setattr(word_memory, "FEWEST_FRAMES", len(rows))
    monkeypatch.setattr(word_memory, "SCENES_A_SHOT", 12)
    word_memory.with_word_memory(untaught, rows, 0, 1, None).save(tmp_path / "model.npz")
    pipeline, errors = isp.Pipeline(model=tmp_path / "model.npz"), []
    for pixels, light in map(room, range(100, 110)):
        result = pipeline.process(isp.Frame.from_array(pixels, sensor=SENSOR))
        errors.append(angular_error([result.initial_illuminant, result.illuminant], light))
    before, after = np.mean(errors, axis=0)
    assert after < before / 3
    assert pipeline.model.card["word_memory"]["frames"] == len(rows)


def test_a_few_frames_teach_the_words_nothing(rows, untaught):
    assert word_memory.with_word_memory(untaught, rows, 0, 1, None).word_memory is None
