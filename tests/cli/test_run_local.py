import cv2
import numpy as np
import pytest


def test_it_writes_the_picture_and_the_map_of_lights(isp_command, flat_png, tmp_path):
    ran = isp_command("run", flat_png("a.png"), "--local", "--region", 80, "--json", "--report", "a.html")
    (frame,) = ran.json
    np.testing.assert_allclose(frame["local_lights"], np.tile([0.5, 1, 0.25], (3, 4, 1)), atol=1e-3)
    assert frame["light_map"] == "previews/a.lights.png"
    for name in ("output", "light_map"):
        picture = cv2.imread(frame[name])
        assert picture.shape == (160, 320, 3) and np.ptp(picture) <= 1
    assert "Each region under its own light" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--local", "--full"], "Keep one"),
        (["--region", 40], "--local"),
        (["--local", "--region", 0], "8 to 320"),
        (["--local", "--awb", "manual:r=2,b=2"], "no local form"),
        (["--local", "-o", "a.png"], "would be overwritten"),
    ],
)
def test_what_cannot_be_done_is_refused(isp_command, flat_png, words, cause):
    assert cause in isp_command("run", flat_png("a.lights.png"), *words).refusal()
