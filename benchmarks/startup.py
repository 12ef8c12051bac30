"""How long the command takes to answer: python benchmarks/startup.py SHOT.dng"""

import os
import subprocess
import sys
import tempfile

from common import interleaved, table


def main(dng):
    with tempfile.TemporaryDirectory() as scratch:

        def python(*words, cache="warm"):
            environment = os.environ | {"NUMBA_CACHE_DIR": f"{scratch}/{cache}"}
            subprocess.run([sys.executable, *words], env=environment, check=True, capture_output=True)

        run = "-m", "isp", "run", dng, "-o", f"{scratch}/preview.png"
        cases = {
            "importing NumPy, rawpy and OpenCV": lambda _: python("-c", "import numpy, rawpy, cv2"),
            "`isp --help`": lambda _: python("-m", "isp", "--help"),
            "`isp run` on a DNG, with an empty cache": lambda turn: python(*run, cache=turn),
            "the same on Numba, with a warm cache": lambda _: python(*run, "--backend", "numba"),
        }
        times = dict(zip(cases, interleaved([*cases.values()], 9), strict=True))
        (times["the same on Numba, with an empty cache"],) = interleaved(
            [lambda turn: python(*run, "--backend", "numba", cache=f"numba{turn}")], 1
        )
        row, imports = table("command", "seconds", "over the imports"), next(iter(times.values()))
        for name, milliseconds in times.items():
            row(name, f"{milliseconds / 1000:.2f}", f"{milliseconds / imports:.1f}×")


if __name__ == "__main__":
    main(*sys.argv[1:])
