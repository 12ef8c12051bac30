"""How long the command takes to answer: python benchmarks/startup.py SHOT.dng"""

import os
import subprocess
import sys
import tempfile

from common import interleaved, table


def main(dng):
    with tempfile.TemporaryDirectory() as scratch:

        def isp(*words, cache="warm"):
            environment = os.environ | {"NUMBA_CACHE_DIR": f"{scratch}/{cache}"}
            subprocess.run(
                [sys.executable, "-m", "isp", *words], env=environment, check=True, capture_output=True
            )

        run = "run", dng, "-o", f"{scratch}/preview.png"
        row = table("command", "seconds")
        for name, call, rounds in (
            ("`isp --help`", lambda _: isp("--help"), 9),
            ("`isp run` on a DNG, warm", lambda _: isp(*run), 9),
            ("the same with an empty cache", lambda turn: isp(*run, cache=turn), 1),
        ):
            row(name, f"{interleaved([call], rounds)[0] / 1000:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
