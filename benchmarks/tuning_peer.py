"""`isp calibrate --tuning` beside Raspberry Pi's own tool, on the same virtual DNGs.

    python3 -m venv CTT && CTT/bin/pip install rpi-ctt
    python benchmarks/tuning_peer.py CTT/bin/ctt DATA [WIDTHxHEIGHT [MODULES [ROUNDS]]]

DATA has `spectra/` and `tuning/`. Both tools get one folder, with a chart and a flat frame under four lights
and a dark frame, and write a tuning file. Both files are then loaded here, and judged without noise on
surfaces and under lights that are not in that folder.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import common
import numpy as np
from tuning_shots import Module, shoot, wall

import isp
from isp.calibration.colorimetry import WAVELENGTHS, colour, tabulated
from isp.metrics import angular_error
from isp.sources.spectra import illuminant, read_reflectances, read_sensitivities

OTHER_LIGHTS = "blackbody:2600 blackbody:3400 daylight:4500 D55 D75 FL2 FL8 LED-B2 LED-B3 LED-B5".split()  # noqa: SIM905
TOOLS, TARGETS = ("isp", "rpi-ctt"), ("vc4", "pisp")
SEARCH = isp.Pipeline("bayes:lux=0", refine=False, preview=False)
MEASURES = "mean ΔE2000", "colour shading, RMS %", "colour shading, worst %", "bayes on grey, degrees"


def cpu_seconds(*words):
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    subprocess.run([*map(str, words)], check=True, capture_output=True)
    return used() - before


def true_lab(reflectances):
    """The surfaces as the eye sees them under D65, which is what both tools aim at."""
    weights = tabulated(colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"]) * illuminant("D65").power
    return colour.XYZ_to_Lab(reflectances @ weights.T / weights[1].sum())


def nearest_kelvin(tuning, white):
    kelvins = np.arange(tuning.curve[0, 0], tuning.curve[-1, 0] + 1, 10)
    return kelvins[np.linalg.norm([np.subtract(tuning.grey(k), white) for k in kelvins], axis=1).argmin()]


def judge(sensor, module, reflectances, light):
    """Return `MEASURES`. The surfaces are in the middle of the frame, and balanced on a true white."""
    frame = isp.Frame.from_array(
        np.rint(module.image(wall((640, 480)), light) * 40000).astype(np.uint16),
        sensor=sensor,
        black=0,
        white=65535,
    )
    view = SEARCH.front_end(frame).linear()
    ratios = view[..., ::2] / view[..., 1:2]
    casts = 100 * (ratios / ratios.mean(axis=(0, 1)) - 1)
    grey = (view / view[..., 1:2]).mean(axis=(0, 1))
    *surfaces, white = module.response(np.vstack([reflectances, np.ones(len(WAVELENGTHS))]), light)[0]
    srgb = surfaces / white @ np.transpose(sensor.tuning.matrix(nearest_kelvin(sensor.tuning, grey)))
    errors = colour.delta_E(
        colour.XYZ_to_Lab(colour.RGB_to_XYZ(srgb, "sRGB")), true_lab(reflectances), "CIE 2000"
    )
    miss = angular_error(SEARCH.process(frame).illuminant, grey)
    return errors.mean(), np.sqrt(np.square(casts).mean()), np.abs(casts).max(), miss


def main(ctt, data, size="4056x3040", count="10", rounds="3"):
    spectra, size = Path(data, "spectra"), tuple(map(int, size.split("x")))
    cameras = [*sorted(spectra.glob("pi/*.csv")), *sorted(spectra.glob("phones/*.csv"))][: int(count)]
    bytecode = tempfile.TemporaryDirectory()  # so that neither tool compiles its Python on each run
    os.environ.update(PYTHONPYCACHEPREFIX=bytecode.name, PYTHONDONTWRITEBYTECODE="")
    reflectances = read_reflectances(spectra / "reflectances_190.json")
    scores, seconds = np.zeros((len(cameras), 2, 2, len(MEASURES))), np.zeros((len(cameras), 2, 2))
    for i, camera in enumerate(cameras):
        module = Module(read_sensitivities(camera))
        with tempfile.TemporaryDirectory() as folder:
            shoot(shots := Path(folder, "shots"), module, size)
            for j, target in enumerate(TARGETS):
                files = Path(folder, f"isp_{target}.json"), Path(folder, f"ctt_{target}.json")
                base = Path(data, "tuning", target, "imx477.json")
                commands = (
                    [
                        Path(sys.executable).with_name("isp"),
                        "calibrate",
                        shots,
                        "--tuning",
                        target,
                        "--base",
                        base,
                        "-o",
                        files[0],
                    ],
                    [ctt, "-i", shots, "-o", folder, "--name", "ctt", "-t", target],
                )
                warm_up = i == j == 0
                times = [[cpu_seconds(*words) for words in commands] for _ in range(int(rounds) + warm_up)]
                seconds[i, j] = np.median(times[warm_up:], axis=0)
                for k, sensor in enumerate(map(isp.Sensor.load, files)):
                    scores[i, j, k] = np.mean(
                        [judge(sensor, module, reflectances, each) for each in OTHER_LIGHTS], axis=0
                    )
                print(camera.stem, target, *scores[i, j].round(2), seconds[i, j].round(2), file=sys.stderr)
    print(
        f"{len(cameras)} modules at {size[0]}x{size[1]}; means over them and {len(OTHER_LIGHTS)} other lights"
    )
    row = common.table("target", "measure", *TOOLS, "modules where isp is lower")
    for j, target in enumerate(TARGETS):
        columns = [*np.moveaxis(scores[:, j], -1, 0), seconds[:, j]]
        for name, both in zip([*MEASURES, "CPU seconds"], columns, strict=True):
            row(target, name, *(f"{mean:.2f}" for mean in both.mean(axis=0)), np.less(*both.T).sum())


if __name__ == "__main__":
    main(*sys.argv[1:])
