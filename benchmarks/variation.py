"""Time and memory of `isp vary`: 200 units on 50 scenes, and ten times the units.

python benchmarks/variation.py [--units 200 2000] [--scenes 50] [--jobs 2]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from common import table
from PIL import Image
from sklearn.datasets import load_sample_images


def write_scenes(folder, count):
    """Crops of scikit-learn's two photographs."""
    photographs, random = load_sample_images().images, np.random.default_rng(0)
    for i in range(count):
        top, left = random.integers(0, (180, 320))
        Image.fromarray(photographs[i % 2][top : top + 240, left : left + 320]).save(folder / f"{i}.png")


def measure(arguments):
    """Seconds, CPU seconds, and the peak MB of the command and its workers together."""
    start, peak, cpu = time.perf_counter(), 0, {}
    command = psutil.Popen([sys.executable, "-m", "isp", *map(str, arguments)], stdout=subprocess.DEVNULL)
    while command.poll() is None:
        with suppress(psutil.NoSuchProcess):
            processes = [command, *command.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in processes))
            cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in processes}
        time.sleep(0.2)
    if command.returncode:
        sys.exit(f"isp vary exited with {command.returncode}")
    return time.perf_counter() - start, sum(cpu.values()), peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--scenes", type=int, default=50)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_scenes(Path(scratch), given.scenes)
        study = ["vary", "--scenes", scratch, "--jobs", given.jobs, "--csv", Path(scratch, "rows.csv")]
        measure([*study, "--units", 1, "--max-scenes", 1])  # compiles, if need be
        row = table("units", "scenes", "seconds", "CPU seconds", "peak MB")
        for units in given.units:
            figures = measure([*study, "--units", units, "--max-scenes", given.scenes])
            row(units, given.scenes, *(f"{figure:.0f}" for figure in figures))


if __name__ == "__main__":
    main()
