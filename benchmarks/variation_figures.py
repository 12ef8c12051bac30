"""The variation tables of docs/results.md, and the pictures of docs/variation.md.

python benchmarks/variation_figures.py DATA [--jobs N]
"""

import argparse
import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import table
from PIL import Image

import isp
from isp.report.variation import plots, variation_tables, verdict
from isp.settings import Settings
from isp.sources.everyday import SUBJECTS, everyday_scene
from isp.sources.reader import Reader
from isp.sources.readout import Readout
from isp.sources.scenes import Scene
from isp.sources.spectra import read_sensitivities
from isp.sources.virtual import VirtualSensor
from isp.studies.variation.trial import Trial, deciding
from isp.studies.variation.virtual_units import setups, virtual_unit

DOCS = Path(__file__).parents[1] / "docs"
PLOTS = {"white-points": "white-points", "tolerances": "tolerances", "gray-world-mismatch": "yield"}
PIPELINES = {"default": {}, "default, `--no-daylight`": {"daylight": False}, "paper": {"model": "paper"}}


def worked_study(jobs):
    variation = isp.vary(jobs=jobs)
    for shown in variation_tables(variation):
        row = table(*shown.columns)
        for cells in shown.rows:
            row(*cells)
        print(shown.note)
    print(verdict(variation))
    pictures = plots(variation)
    for key, name in PLOTS.items():
        small = Image.open(io.BytesIO(pictures[key].png)).convert("RGB").quantize(32)
        small.save(DOCS / f"variation-{name}.png", optimize=True)


def scene_sheet():
    """A row for each kind, balanced on the true light."""
    camera, pipeline, pictures = VirtualSensor(), isp.Pipeline(), []
    for name, subject in SUBJECTS.items():
        light, frame = camera.true_light(subject.light), camera.expose(everyday_scene(name), subject.light)
        pictures.append(pipeline.render(pipeline.front_end(frame), np.divide(max(light), light)))
    sheet = np.hstack([np.vstack(pictures[i : i + 4]) for i in range(0, len(pictures), 4)])
    Image.fromarray(sheet).reduce(2).save(DOCS / "variation-scenes.jpg", quality=75)


def shoot_batch(folder, cameras):
    """Each camera's chart under D65 and A, dark frame and flat frame, with noise of its own."""
    chart, wall = Scene.chart(), Scene.lifted(np.full((240, 320, 3), 0.7))
    for number, camera in enumerate(cameras):
        (unit := folder / camera.name).mkdir()
        shots = {"D65": (chart, "D65"), "A": (chart, "A"), "dark": (wall, "D65", 0), "flat": (wall, "D65")}
        for i, (name, shot) in enumerate(shots.items()):
            camera.expose(*shot, seed=(number, i)).pixels.tofile(unit / f"{name}.raw")


def true_mismatches(cameras, golden):
    """(units, tiers), of the cameras themselves."""
    shots = setups(None, [], len(SUBJECTS), Reader())
    build = partial(virtual_unit, setups=shots, seed=0)
    trial = Trial(
        build, build(golden), {"gray-world": "gray-world"}, Settings(), True, {"mismatch": 1}, {}, False
    )
    return np.array(
        [outcome.scores.means["mismatch"][deciding(trial.variants)] for outcome in trial(cameras)]
    )


def models_against_truth(data, jobs):
    """Forty virtual units as themselves, as models made from their shots, and drawn from their tolerances."""
    lens = Readout(shading=(0.4, 0.3, 0.3))
    imx219 = VirtualSensor(read_sensitivities(data / "spectra/pi/imx219.csv"), lens)
    batches = {
        "built-in tolerances, on an IMX219's curves": (isp.Tolerances.illustrative(), imx219),
        "`sensitivity = 0.15`": (isp.Tolerances({"sensitivity": 0.15}), VirtualSensor()),
        "identical": (isp.Tolerances(), VirtualSensor()),
    }
    reading = {"size": (320, 240), "format": "SRGGB10", "corners": "0,0,320,0,320,240,0,240"}
    row = table("batch", "the cameras themselves", "their models", "drawn again", "decision", "models' error")
    for name, (tolerances, nominal) in batches.items():
        cameras = [tolerances.apply(nominal, tolerances.draw(0, i), f"{i:02}") for i in range(40)]
        with tempfile.TemporaryDirectory() as scratch:
            shoot_batch(Path(scratch), cameras)
            measured = isp.vary(scratch, **reading, jobs=jobs)
        again, truth = (
            isp.vary(measured.tolerances, jobs=jobs),
            true_mismatches(cameras, cameras[int(measured.golden)]),
        )
        modelled = [unit.means["mismatch"][measured.deciding] for unit in measured.units]
        error = np.sqrt(np.square(modelled - truth).mean())
        counts = (
            ", ".join(map(str, each)) for each in ((truth <= 1).sum(axis=0), measured.passed, again.passed)
        )
        row(name, *counts, " / ".join(dict.fromkeys([measured.decision, again.decision])), f"{error:.2f}")


def the_papers_claim(data, jobs):
    studies = {
        "drawn units, built-in scenes": {"units": 20},
        "drawn units on `cube/`": {"scenes": data / "cube", "units": 20},
        "three cameras of `tau/`": {"source": data / "tau"},
    }
    row = table(
        "study",
        "model",
        "error, golden",
        "error, per-unit",
        "ΔE2000, golden",
        "ΔE2000, per-unit",
        "mismatch, golden",
    )
    for study, inputs in studies.items():
        for name, settings in PIPELINES.items():
            ways = isp.vary(**inputs, **settings, jobs=jobs).summaries
            changes = [
                f"{before[measure]['mean']:.2f} → {after[measure]['mean']:.2f}"
                for measure in ("error", "delta_e", "mismatch")
                for before, after in (ways[:2], ways[4:])
            ]
            row(study, name, *changes[:-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds cube/, tau/ and spectra/")
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    worked_study(given.jobs)
    scene_sheet()
    models_against_truth(given.data, given.jobs)
    the_papers_claim(given.data, given.jobs)
