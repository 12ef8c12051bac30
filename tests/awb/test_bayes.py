from dataclasses import replace

import numpy as np
import pytest

import isp
from isp import Frame, IspError, Sensor
from isp.awb.bayes import FEW_ZONES, NO_GREY

CURVE = np.array([[2500, 0.95, 0.35], [4000, 0.68, 0.52], [6500, 0.5, 0.68], [9000, 0.44, 0.78]])
AWB = {
    "ct_curve": CURVE.ravel().tolist(),
    "modes": {"auto": {"lo": 2500, "hi": 9000}, "tungsten": {"lo": 3000, "hi": 3500}},
    "priors": [{"lux": 0, "prior": [2000, 0, 9000, 0]}],
    "transverse_pos": 0.03,
    "transverse_neg": 0.03,
}


def grey(kelvin):
    return np.array([np.interp(kelvin, *CURVE.T[:2]), 1, np.interp(kelvin, *CURVE.T[::2])])


def frame_of(*stripes, **changes):
    """Upright stripes, each a whole number of zones wide."""
    pixels = np.repeat([np.repeat(stripes, 320 // len(stripes), axis=0)], 240, axis=0) * 0.4
    return Frame.from_array(pixels, sensor=Sensor.from_dict({"rpi.awb": AWB | changes}))


def run(frame, awb="bayes", **settings):
    return isp.Pipeline(awb, refine=False, model="paper", preview=False, **settings).process(frame)


@pytest.mark.parametrize("precision", ["fixed", "float"])
@pytest.mark.parametrize("seed", range(4))
def test_the_light_costs_no_more_than_the_best_of_an_exhaustive_search(precision, seed):
    random = np.random.default_rng(seed)
    stripes = grey(random.uniform(3000, 8000)) * random.uniform(0.7, 1.3, (16, 3))
    ratios = stripes[:, ::2] / stripes[:, 1:2]
    cost = lambda light: np.minimum(((ratios / light - 1) ** 2).sum(axis=1), 0.2).sum()  # noqa: E731
    least = min(cost(grey(kelvin)[::2]) for kelvin in range(2500, 9000, 10))
    on_curve, free = (
        run(frame_of(*stripes, transverse_pos=t, transverse_neg=t), precision=precision) for t in (0, 0.03)
    )
    assert cost(on_curve.illuminant[::2]) == pytest.approx(least, rel=0.002)
    assert cost(free.illuminant[::2]) <= least * 1.002


def test_every_shipped_curve_recovers_its_own_greys(data):
    pipeline = isp.Pipeline("bayes:lux=0", refine=False, model="paper", skip="shading")
    sensors = [s for s in map(Sensor.load, data.glob("tuning/*/*.json")) if s.d65_white]
    for sensor in sensors:
        for kelvin in (3200, 4500, 6500):
            light = sensor.tuning.grey(kelvin)
            frame = Frame.from_array(np.full((24, 32, 3), light) * 0.4, sensor=sensor)
            assert pipeline.process(frame).illuminant == pytest.approx(light, rel=0.005)
    assert len(sensors) == 13


def test_a_light_beside_the_curve_is_found_and_sensitivities_are_undone():
    light = grey(5000) + np.array([0.012, 0, 0.014])
    assert run(frame_of(light)).illuminant == pytest.approx(light, rel=0.005)
    light = grey(5000) / [1.2, 1, 0.8]
    result = run(frame_of(light, sensitivity_r=1.2, sensitivity_b=0.8))
    assert result.illuminant == pytest.approx(light, rel=0.005)


def test_a_large_green_object_does_not_move_it():
    light = grey(5000)
    assert run(frame_of(light, *[light * (0.4, 1, 0.3)] * 3)).illuminant == pytest.approx(light, rel=0.02)


def test_the_light_level_picks_the_prior_that_settles_a_tie():
    peaks = {0: [2500, 0, 2700, 5, 4000, 0], 1000: [4000, 0, 6500, 5, 9000, 0]}
    priors = [{"lux": lux, "prior": prior} for lux, prior in peaks.items()]
    frame = frame_of(grey(2700), grey(6500), delta_limit=0.05, priors=priors)
    dim, bright = (replace(frame, metadata={"Lux": lux}) for lux in (0.0, 5000.0))
    assert run(dim).illuminant == pytest.approx(grey(2700), rel=0.02)
    assert (
        run(bright).illuminant == run(dim, "bayes:lux=1000").illuminant == pytest.approx(grey(6500), rel=0.02)
    )


def test_a_mode_limits_the_search():
    frame = frame_of(grey(4500), transverse_pos=0, transverse_neg=0)
    # The fine search reaches 8 steps of 0.2% past the coarse one.
    assert run(frame, "bayes:mode=tungsten").illuminant == pytest.approx(grey(3500 * 1.016), rel=0.001)
    with pytest.raises(IspError, match=r"no mode 'moon'. Use auto, tungsten"):
        run(frame_of(grey(4500)), "bayes:mode=moon")


def test_without_a_curve_it_is_the_gray_world_of_the_middle_half():
    result = run(frame_of((0.1, 1, 2), (0.8, 1, 0.9), (1, 1, 0.7), (2, 1, 0.1), bayes=0))
    assert result.illuminant == pytest.approx((0.9, 1, 0.8), rel=0.001)


def test_its_fallbacks_are_named():
    result = run(frame_of((1.5, 1, 1.5), min_regions=192))
    assert FEW_ZONES in result.warnings and result.illuminant == pytest.approx((1.5, 1, 1.5), rel=0.001)
    assert NO_GREY in run(frame_of((1, 1, 0.9))).warnings
    assert NO_GREY not in run(frame_of(grey(3000))).warnings
    with pytest.raises(IspError, match="Give a Raspberry Pi tuning file"):
        run(replace(frame_of(grey(3000)), sensor=Sensor()))
