"""Every command and its Python call, on an input and on ten times as much.

python benchmarks/commands.py DATA [COMMAND…]
"""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import table  # isort: split

import psutil
from workloads import CARD, VIDEO, chart, dump, sensor, subset, tuning_session, units

import firmware_sim
import isp
from isp.training.illuminant import train_awb

STILLS = {1: (1280, 960), 10: (4048, 3036)}


def raw(size):
    return {"size": "{}x{}".format(*size), "format": "SRGGB10_CSI2P", "sensor": sensor()}


def cases(data):
    """By name: what the small input is, the Python call, and its input and options at a scale of 1 or 10."""

    def video(frames, **options):
        return lambda n: (dump(data, VIDEO, frames * n), raw(VIDEO) | options)

    def still(**options):
        return lambda n: (dump(data, STILLS[n]), raw(STILLS[n]) | options)

    def timed_video(n):
        return dump(data, VIDEO, 30), raw(VIDEO) | {"frames": 200 * n}

    def photographs(n):
        options = {"features": "sift,colour", "words": 500, "cache": False}
        return subset(data / "objects", 60 * n, None, 10), options

    def counted(n):
        return dump(data, VIDEO, 2 * n), raw(VIDEO) | {"cpu": "cortex-a72", "frames": 2 * n}

    def tuned(n):
        options = {"tuning": "pisp", "base": data / "tuning/pisp/imx477.json", "output": "out.json"}
        return tuning_session(data, STILLS[n]), options

    def train(source, output):
        isp.train(source).save(output)

    def learn_weights(source, output):
        train_awb(source).save(output)

    out = {"output": "out"}
    return {
        "info": ("", lambda _: isp.info(), lambda n: (None, {})),
        "demo": ("", lambda _, output: isp.demo(output), lambda n: (None, {"output": "out.png"})),
        "run": ("30 frames", isp.run, video(30, **out)),
        "run --full": ("1.2 megapixels", isp.run, still(**out, full=True)),
        "evaluate": ("80 frames", isp.evaluate, lambda n: (subset(data / "cube", 80 * n, "test"), {})),
        "profile": ("200 frames", isp.profile, timed_video),
        "profile --cpu": ("2 frames", firmware_sim.count_instructions, counted),
        "simulate": ("30 frames", firmware_sim.simulate, video(30)),
        "precision": ("10 frames", isp.sweep, lambda n: (subset(data / "cube", 10 * n, "test"), {})),
        "export": ("1.2 megapixels", firmware_sim.export, still(**out)),
        "export --firmware": ("1.2 megapixels", firmware_sim.export, still(**out, firmware=True)),
        "record": ("30 frames", isp.record, video(30, output="out.isprec")),
        "live": ("30 frames", isp.live, lambda n: (dump(data, VIDEO, 30), raw(VIDEO) | live(30 * n))),
        "calibrate": ("1.2 megapixels", isp.calibrate, lambda n: (chart(STILLS[n]), raw(STILLS[n]) | CHART)),
        "calibrate --tuning": ("9 shots of 1.2 megapixels", isp.calibrate, tuned),
        "label": ("10 frames", isp.label, video(10, **out, grey=",".join(map(str, CARD)))),
        "vary": ("10 units", isp.vary, lambda n: (None, {"units": 10 * n, "seed": 9})),
        "vary UNITS": ("4 measured units", isp.vary, lambda n: (units(data, 4 * n), {"output": "out.toml"})),
        "compare": ("60 images", isp.compare, photographs),
        "train": ("90 images", train, lambda n: (subset(data / "scenes", 90 * n), {"output": "out.npz"})),
        "train-awb": (
            "150 frames",
            learn_weights,
            lambda n: (subset(data / "tau", 150 * n), {"output": "out.npz"}),
        ),
    }


CHART = {"output": "out.json", "light": "D65"}


def live(frames):
    return {"frames": frames, "fps": 1000, "port": 0}


def clean():
    for path in Path().glob("out*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def as_words(options):
    for name, value in options.items():
        yield from (
            [f"--{name}"]
            if value is True
            else [f"--no-{name}"]
            if value is False
            else [f"--{name}", str(value)]
        )


def run_command(words):
    """Seconds, and the most MB that it and its workers held."""
    clean()
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen([sys.executable, "-m", "isp", *words], stdout=subprocess.DEVNULL, stderr=log)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(True)]))
            time.sleep(0.02)
        if process.returncode > 1:
            log.seek(0)
            sys.exit(log.read().decode())
    return time.perf_counter() - start, peak / 1e6


def run_call(call, source, options):
    clean()
    start = time.perf_counter()
    call(source, **options)
    return time.perf_counter() - start


def main(data, *names):
    row = table("command", "small input", "command, s", "× 10", "Python, s", "× 10", "command, MB", "× 10")
    everything = cases(Path(data).resolve())
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name in names or everything:
            what, call, make = everything[name]
            run_call(call, *make(1))  # imports and compiles
            columns = [["", "", ""], ["", "", ""]]
            for column, (source, options) in zip(columns, map(make, (1, 10) if what else (1,)), strict=False):
                seconds, megabytes = run_command(
                    [name.split()[0], *filter(None, [source]), *as_words(options)]
                )
                column[:] = f"{seconds:.1f}", f"{run_call(call, source, options):.2f}", f"{megabytes:.0f}"
            row(f"`{name}`", what, *(cell for pair in zip(*columns, strict=True) for cell in pair))


if __name__ == "__main__":
    main(*sys.argv[1:])
