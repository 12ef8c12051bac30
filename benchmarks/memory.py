"""Working memory on a 12 MP frame, and its growth over many frames (Linux): python benchmarks/memory.py"""

import resource
import tracemalloc
from pathlib import Path

from common import SENSOR, mosaics, table

import isp

FRAMES = 10_000


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def main():
    frames = [isp.Frame.from_array(mosaic, "SRGGB10", SENSOR) for mosaic in mosaics((4056, 3040), 2)]
    row = table("backend", "peak beyond the input, MB")
    for backend in ("c", "numba"):
        isp.Pipeline(backend=backend).process(frames[0])  # compiled code is no working memory
        tracemalloc.start()  # kernels allocate nothing, so this sees every buffer and table
        isp.Pipeline(backend=backend).process(frames[1])
        row(backend, f"{tracemalloc.get_traced_memory()[1] / 1e6:.1f}")
        tracemalloc.stop()

    pipeline, resident = isp.Pipeline(), []
    for i in range(FRAMES + 1):
        pipeline.process(frames[i % 2])
        if i in (100, FRAMES):
            resident.append(resident_mb())
    print(f"\nFrom frame 100 to {FRAMES}, resident memory grew by {resident[1] - resident[0]:.2f} MB.")


if __name__ == "__main__":
    main()
