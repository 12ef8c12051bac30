"""The tables and plots of docs/variation.md.

python benchmarks/variation_figures.py DATA [--jobs N]
"""

import argparse
import io
from pathlib import Path

from common import table
from PIL import Image

import isp
from isp.report.variation import plots, variation_tables

PLOTS = {"white-points": "white-points", "tolerances": "tolerances", "gray-world-mismatch": "yield"}
PIPELINES = {"default": {}, "default, `--no-daylight`": {"daylight": False}, "paper": {"model": "paper"}}


def worked_study(jobs):
    variation = isp.vary(jobs=jobs)
    for shown in variation_tables(variation):
        row = table(*shown.columns)
        for cells in shown.rows:
            row(*cells)
        print(shown.note)
    pictures = plots(variation)
    for key, name in PLOTS.items():
        small = Image.open(io.BytesIO(pictures[key].png)).convert("RGB").quantize(32)
        small.save(Path(__file__).parents[1] / "docs" / f"variation-{name}.png", optimize=True)


def the_papers_claim(data, jobs):
    studies = {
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
                for before, after in (ways[:2], ways[2:])
            ]
            row(study, name, *changes[:-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds cube/ and tau/")
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    worked_study(given.jobs)
    the_papers_claim(given.data, given.jobs)
