import cv2
import pytest


@pytest.mark.parametrize("full", [[], ["--full"], ["--taps=taps"]])
@pytest.mark.parametrize("gain", [1, 1.5])
def test_a_given_digital_gain_multiplies_the_picture(isp_command, dump, gain, full):
    ran = isp_command("run", *dump, "--exposure-gain", gain, "--skip=tone", *full, "-o", "a.png", "--json")
    srgb = 255 * (1.055 * (gain * 400 / 959) ** (1 / 2.4) - 0.055)
    assert ran.json[0]["exposure_gain"] == gain and cv2.imread("a.png").mean() == pytest.approx(srgb, abs=1)


@pytest.mark.parametrize(
    "words, hint",
    [
        (["0"], "above 0"),
        (["2", "--local"], "Keep one"),
        (["2", "--skip=exposure"], "no effect"),
    ],
)
def test_a_gain_that_cannot_be_applied_is_refused(isp_command, dump, words, hint):
    assert hint in isp_command("run", *dump, "--exposure-gain", *words).refusal()
