"""The share of a frame's time that mending defects takes: python benchmarks/defects.py DATA [ROUNDS]"""

from common import SENSOR, interleaved, mosaics, table  # isort: split

import sys
from pathlib import Path

import isp
from isp.fixed.backend import native_instruction_sets
from isp.sources.dataset import Dataset


def share(frames, backend, rounds):
    pipelines = [isp.Pipeline(backend=backend, skip=skip) for skip in ((), "defects")]
    # Half a cycle apart, so that neither finds the other's frame in the cache.
    calls = [
        lambda turn, i=i: pipelines[i].process(frames[(turn + i * len(frames) // 2) % len(frames)])
        for i in (0, 1)
    ]
    mending, skipping = interleaved(calls, rounds)
    return f"{1 - skipping / mending:.1%}"


def main(data, rounds):
    backends = ["auto", *(["c-avx2"] * ("avx512" in native_instruction_sets())), "numba"]
    cases = {
        "1640×1232, as above": [isp.Frame.from_array(m, "SRGGB10", SENSOR) for m in mosaics((1640, 1232))],
        "`charts/`, 2592×1536": [row.read() for row in Dataset.open(data / "charts").rows],
    }
    row = table("frames", *(f"`{backend}`" for backend in backends))
    for name, frames in cases.items():
        row(name, *(share(frames, backend, rounds) for backend in backends))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 600)
