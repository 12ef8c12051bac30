"""A local correction under a table in which `balanced` has whole bits."""

import numpy as np
import pytest

import isp
from isp.recognition.normalise import normalisers
from isp.recognition.patches import tone_call
from tests.definitions import setup_of, through, view_of


@pytest.mark.parametrize("fraction", [4, 6, 12])
@pytest.mark.parametrize("feature", ["sift", "sift@local-gray-world"])
def test_a_lamp_in_the_dark_is_white_to_recognition(feature, fraction):
    """The lamp is at 190 times white, and from 128 a sum with 24 fraction bits would overflow."""
    precision = isp.Precision().with_rows(balanced={"bits": 14, "fraction": fraction})
    planes, setup = np.full((3, 240, 320), 0.0005), setup_of(precision, "auto")
    planes[:, 100:102, 100:102] = 0.8
    (stage,) = normalisers([feature], setup)
    through([stage], view_of(planes, precision))
    tones = np.zeros((240, 320), np.int16)
    setup.backend.run(tone_call(stage.image, (1, 2, 1), tones, precision))
    assert tones[100, 100] / precision.one("tone") == pytest.approx(1, abs=0.01)
    assert stage.image.max() <= precision.one("balanced")


def test_a_picture_keeps_what_lies_above_white_for_the_matrix():
    mixing = [[0.5, 0.5, 0], [0, 1, 0], [0, 0, 1]]
    linear = np.full((240, 320, 3), (0.05, 0.2, 0.1))
    linear[100:102, 100:102] = 0.4, 0.1, 0.05  # balanced, its red is 1.6
    frame = isp.Frame.from_array(
        np.rint(linear * 65535).astype(np.uint16), sensor=isp.Sensor("mixing", 0, 65535, mixing)
    )
    precision = isp.Precision().with_rows(balanced={"bits": 14, "fraction": 12})
    image = isp.correct_locally(frame, 320, precision=precision, skip=["gamma", "defects"]).image
    assert image[100, 100, 0] == pytest.approx(255 * (1.6 + 0.1) / 2, abs=2)
