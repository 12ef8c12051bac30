"""Random frames, sensors and settings, on which the generated C must give what Numba does.

For a longer run: python -m tests.fuzz.test_generated_c FIRST_SEED END_SEED
"""

import sys
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import isp
from isp.fixed.backend import native_instruction_sets
from isp.layout import ORDERS, Layout
from isp.precision import SIGNALS
from isp.shading import Window
from tests.backends import needs_c
from tests.photographs import CCM, scene

STORED = Path(__file__).parents[1] / "stored"
DEPTHS = "8", "9", "10", "12", "15", "16", "10_CSI2P", "12_CSI2P", "14_CSI2P", "_PISP_COMP1"
ESTIMATORS = (
    *("gray-world", "gray-world", "max-rgb", "shades-of-gray:p=9", "gray-edge:n=2,p=6,sigma=2"),
    *("learned", "bayes", "manual:r=3,b=0.5"),
)
MODELS = "default", "default", "paper", STORED / "v1/model.npz", STORED / "v2/model.npz"
TUNING = {
    "rpi.awb": {
        "ct_curve": [3000, 0.9, 0.4, 7000, 0.5, 0.8],
        "modes": {"auto": {"lo": 2500, "hi": 8000}},
        "priors": [{"lux": 0, "prior": [2000, 0, 13000, 0]}, {"lux": 800, "prior": [2000, 0, 6000, 2]}],
    },
    "rpi.ccm": {
        "ccms": [{"ct": 3000, "ccm": np.eye(3).ravel().tolist()}, {"ct": 7000, "ccm": CCM.ravel().tolist()}],
        "saturation": [0, 0, 1000, 2],
    },
}
model_of = cache(lambda name: isp.Pipeline(model=name).model)


class Dice:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def side(self):
        return int(self.rng.integers(2, self.pick(12, 70, 350, 700)))

    def samples(self, shape, top):
        kind, noise = self.pick("photograph", "photograph", "noise", "level", "ends"), self.rng.random(shape)
        if kind == "photograph":
            tones = scene("pagoda")[: shape[0], : shape[1], 1] * self.pick(0.02, 0.8, 3)
            return np.where(noise < 0.002, 1, (tones + 0.05 + noise / 100).clip(0, 1)) * top
        return {"noise": noise, "level": noise * 0 + self.pick(0, 0.3, 1), "ends": noise.round()}[kind] * top

    def sensor(self, size, top):
        rng, tables = self.rng, self.pick(1, 3)
        black = rng.uniform(0, top * self.pick(0, 0.1, 0.1, 0.9), 4)
        places = [(0, 0), np.subtract(size, 1), *rng.integers(0, size, (self.pick(1, 500), 2))]
        grid = rng.integers(2, self.pick(5, 129), 2)
        gains = np.exp(rng.uniform(-1, 1, (tables, 3, *grid)) * self.pick(0.3, 2.7))
        optional = {
            "white_level": black + 1 + (top - 1 - black) * self.pick(0, 0.5, 1, 1),
            "d65_white": np.exp(rng.uniform(-1, 1, 3) * self.pick(0.5, 3)),
            "shading": {"gains": gains, "temperatures": [2000, 4000, 9000][:tables]},
            "gamma": [[0, 0], [0.01, rng.random()], [1, 1]],
            "tuning": TUNING,
            "defects": {
                "size": size,
                "samples": places,
                "columns": rng.integers(0, size[0], rng.integers(9)),
            },
        }
        known = {key: value for key, value in optional.items() if rng.random() < 0.6}
        return isp.Sensor("random", black, ccm=self.pick(CCM, CCM, CCM, np.eye(3) * 10 - 3, None), **known)

    def frame(self):
        layout = Layout.parse(self.pick(*ORDERS) + self.pick(*DEPTHS))
        size, top = (self.side(), self.side()), 2**layout.bits - 1
        if self.rng.random() < 0.15:
            name, top = None, 65535
            pixels = np.dstack([self.samples(size[::-1], top) for _ in "rgb"]).astype(np.uint16)
        elif layout.is_packed:
            name, stride = layout.name, layout.row_bytes(size[0]) + self.pick(0, 1, 7, 32)
            pixels = self.samples((size[1], min(stride, 1280)), 255).astype(np.uint8)
        else:
            name, kind = layout.name, np.uint8 if layout.bits == 8 else np.uint16
            pixels = self.samples((size[1], size[0] + self.pick(0, 1, 19)), top).astype(kind).view(np.uint8)
        return replace(
            isp.Frame.from_array(pixels, name, self.sensor(size, top), size),
            window=self.pick(Window(), Window(0.9, 0, 0.1, 1, True, True)),
            metadata={"Lux": self.pick(None, 0, 300, 1e12)},
            baseline_exposure=self.pick(0, 0, -9, 9),
        )

    def precision(self):
        table = isp.Precision()
        for name in self.rng.choice([*SIGNALS], self.pick(0, 2, 8)):
            bits = int(self.rng.integers(2, SIGNALS[name].most_bits + 1))
            row = {"bits": bits, "fraction": int(self.rng.integers(bits + 1))}
            row |= {"rounding": self.pick("nearest", "floor"), "overflow": self.pick("saturate", "wrap")}
            with suppress(isp.IspError):
                table = table.with_rows(**{name: row})
        return table

    def options(self):
        return {
            "awb": self.pick(*ESTIMATORS),
            "model": model_of(self.pick(*MODELS)),
            "precision": self.precision(),
            "staged": self.pick(False, False, True),
            "skip": self.pick((), (), "defects", "shading,tone", "exposure,gamma"),
            "demosaic": self.pick("malvar", "bilinear"),
        }


def outcome(seed, backend):
    """Return the result with its pictures, or the refusal."""
    dice = Dice(seed)
    try:
        frame, pipeline = dice.frame(), isp.Pipeline(backend=backend, **dice.options())
        result = pipeline.process(frame)
        full = pipeline.develop(frame, result.gains, dice.pick(8, 16))
    except isp.IspError as error:
        return {"refusal": str(error)}
    return result.as_dict() | {"backend": None, "image": result.image, "full": full}


def compare(seed):
    """Hold every C backend to Numba, and return whether the case ran."""
    expected = outcome(seed, "numba")
    for name in native_instruction_sets():
        np.testing.assert_equal(outcome(seed, f"c-{name}"), expected, f"seed {seed}, {name}")
    return "refusal" not in expected


@needs_c
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_c_gives_what_numba_does():
    assert sum(map(compare, [*range(10), 701, 1197])) >= 8  # the last two have a `linear` far above white


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1:]))
    print(f"{sum(map(compare, seeds))} of {len(seeds)} cases ran, and the others were refused alike.")
