"""`python -m picamera2_trial.trial MODEL` uses one module as a user would, and checks each result."""

import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from isp.metrics import angular_error
from isp.sources.recording import Recording
from picamera2_trial.sensor import MODULES, View

FORMATS = {"pi4": ("SBGGR10", 64, 1023), "pi5": ("SBGGR16", 4096, 65472)}  # with black and white
# The stand-in's times say nothing about a Pi's, and its pixels are slow to make.
LIMITS = "latency.p95_ms = 1000\nsoak.seconds = 10\n"
LIGHT_COMMAND = "sh -c 'echo {lamp} >next && mv next lamp'"
PATIENT = "pi:timeout=30"


def run(*words: str, **how: Any) -> Any:
    return subprocess.run([sys.executable, "-m", "picamera2_trial", model, *words], check=True, **how).stdout


def command(*words: str) -> dict[str, Any]:
    return json.loads(run("isp", *words, "--json", stdout=subprocess.PIPE))


def set_up(scene: str, lamp: str = "D65") -> View:
    Path("scene").write_text(scene)
    Path("lamp").write_text(lamp)
    return View.now(module)


def require(holds: object, what: str) -> None:
    print("passed " if holds else "FAILED ", what, flush=True)
    if not holds:
        sys.exit(1)


def try_commands() -> None:
    view = set_up("card")
    miss = angular_error(command("run", PATIENT)["illuminant"], view.light)
    require(miss < 2, f"run: the light is {miss:.2f}° off")

    command("record", f"{PATIENT},exposure=5000,gain=2", "--frames=10", "--output=card.isprec")
    first, *_ = frames = list(Recording.open("card.isprec"))
    read = first.layout.name, first.black[0], first.white[0]
    require(len(frames) == 10 and read == FORMATS[module.board], f"record: {first.size}, {read}")
    require(first.sensor.name == view.tuning_file, f"record: the tuning of {first.sensor.name}")
    taken = [(frame.metadata["ExposureTime"], frame.metadata["AnalogueGain"]) for frame in frames]
    require(np.allclose(taken, (5000, 2), rtol=0.01), "record: every frame has its exposure and gain")

    view = set_up("card", "A")
    summary = command("live", PATIENT, "--apply", "--no-serve", "--frames=90")
    last = json.loads(Path("last-frame.json").read_text())
    red, green, blue = summary["gains"]
    applied = np.allclose(last["ColourGains"], (red / green, blue / green), rtol=0.01)
    require(applied and not last["AwbEnable"], "live --apply: the camera has the loop's gains")
    miss = angular_error(1 / np.array(summary["gains"]), view.light)
    require(miss < 3, f"live --apply: they are {miss:.2f}° off")
    require(last["ExposureTimeMode"], f"live --apply: the loop exposes, for {summary['exposure_time']:g} µs")


def try_checks() -> None:
    Path("limits.toml").write_text(LIMITS)
    options = "--quiet", f"--camera={PATIENT}", "--limits=limits.toml", f"--light-command={LIGHT_COMMAND}"
    for place, (scene, checks) in enumerate({"capped": "", "card": "", "chart": "colour"}.items()):
        set_up(scene)
        run("hil_tests", *options, f"--scene={scene}", "-k", checks, *["--add"] * bool(place))
    verdicts = [
        check["verdict"] for check in json.loads(Path("hil-results/results.json").read_text())["checks"]
    ]
    require(set(verdicts) == {"passed"}, f"hil_tests: {verdicts.count('passed')} of {len(verdicts)} checks")


module = MODULES[model := sys.argv[1]]
print(f"{model} on a {module.board}, picamera2 {version('picamera2')}", flush=True)
try_commands()
try_checks()
