import cv2
import numpy as np
import pytest

import isp
from isp.awb.learned import Weights

WHITES = {"a": (0.5, 1, 0.7), "b": (0.7, 1, 0.5)}


@pytest.fixture
def rows(tmp_path):
    """The lines of a frames.csv of green scenes, which fool gray-world, from two sensors."""
    rng, lines = np.random.default_rng(0), ["file,sensor,r,g,b,split"]
    for name, white in WHITES.items():
        isp.Sensor(d65_white=white).save(tmp_path / f"set/sensors/{name}.json")
        for i in range(24):
            light = white * 2 ** (rng.uniform(0, 0.6) * np.array([1, 0, -1]))
            surfaces = rng.uniform(0.2, 1, (12, 16, 1)) * rng.uniform(0.9, 1.1, (12, 16, 3)) * [0.7, 1, 0.7]
            pixels = (surfaces * light * 40000).astype(np.uint16)
            cv2.imwrite(str(tmp_path / f"set/{name}{i}.png"), pixels[..., ::-1])
            lines.append(f"{name}{i}.png,{name},{','.join(map(str, light))},{'train' if i < 20 else 'test'}")
    return lines


@pytest.fixture
def train(isp_command, tmp_path):
    def run(lines, *options, output="w.npz"):
        (tmp_path / "set/frames.csv").write_text("\n".join(lines))
        return isp_command("train-awb", "set", "-o", output, *options)

    return run


def test_it_learns_what_fools_gray_world_and_carries_it_to_another_sensor(train, rows):
    (card,) = train(rows, "--validate", "--json").json
    assert card["frames"] == {"a": 20, "b": 20}
    scores = card["leave_one_sensor_out"]
    assert [(row["sensor"], row["frames"]) for row in scores] == [("a", 4), ("b", 4), ("all", 8)]
    for row in scores:
        assert max(row["learned"]["mean"], row["without_daylight"]["mean"]) < row["gray_world"]["mean"] / 2


def test_test_rows_have_no_say_in_the_weights(train, rows, monkeypatch):
    monkeypatch.setattr("isp.training.illuminant.ROUNDS", 1)
    assert train(rows[:25]).code == train(rows[:21], output="same.npz").code == 0
    np.testing.assert_array_equal(Weights.load("w.npz").with_daylight, Weights.load("same.npz").with_daylight)


def test_refusals(train, rows):
    assert "at least 16" in train(rows[:5]).refusal()
    assert "no sensor can be left out" in train(rows[:21], "--validate").refusal()
    assert "line 4" in train([*rows[:3], "absent.png,a,1,1,1,train"]).refusal()
    assert "overwritten" in train(rows, output="set/a0.png").refusal()
