"""The whole path against the peer, frame about, on one thread: python benchmarks/speed.py [DATA]"""

import sys
from functools import cache
from pathlib import Path

from common import BLACK, SENSOR, interleaved, mosaics, packed, table
from peer import Peer
from workloads import mosaic

import isp
from isp.fixed.backend import native_instruction_sets

ROUNDS = 64
MAIN = (1640, 1232)
frames_of = cache(mosaics)


def race(size=MAIN, csi2p=False, frames=None, **options):
    """Milliseconds of the peer and of the product, and the share of frames that were refined."""
    frames, peer, pipeline = frames or frames_of(size), Peer(BLACK), isp.Pipeline(**options)
    # The peer has no unpacker, so it always gets plain samples.
    inputs, name = ([*map(packed, frames)], "SRGGB10_CSI2P") if csi2p else (frames, "SRGGB10")
    refined = []

    def product(turn):
        # Not the frame that the peer has just pulled into the cache.
        frame = isp.Frame.from_array(inputs[(turn + 4) % len(inputs)], name, SENSOR, size)
        refined.append(any(found.refined for found in pipeline.process(frame).categories.values()))

    times = interleaved([lambda turn: peer.process(frames[turn % len(frames)]), product], ROUNDS)
    return *times, sum(refined) / len(refined)


def main(data=None):
    row = table("case", "peer, ms", "product, ms", "ratio", "frames refined")
    cases = {f"{w}×{h}": {"size": (w, h)} for w, h in (MAIN, (640, 480), (2304, 1296), (4056, 3040))}
    cases |= {
        "packed CSI2P": {"csi2p": True},
        '`model="paper"`': {"model": "paper"},
        '`backend="c-avx2"`': {"backend": "c-avx2"},
        '`backend="numba"`': {"backend": "numba"},
        '`precision="float"`': {"precision": "float"},
        "`preview=False`": {"preview": False},
    }
    if data:
        cases["eight other photographs"] = {"frames": [mosaic(Path(data), MAIN, 2 * i) for i in range(8)]}
    if "avx512" not in native_instruction_sets():
        del cases['`backend="c-avx2"`']
    for name, options in cases.items():
        peer, product, refined = race(**options)
        row(name, f"{peer:.1f}", f"{product:.2f}", f"{peer / product:.1f}×", f"{refined:.0%}")

    row = table("`--awb`", "time added, as a share of the peer's")
    peer, product, _ = race()
    for awb in ("max-rgb", "shades-of-gray", "gray-edge", "gray-edge:n=2,p=5,sigma=2", "learned"):
        its_peer, its_product, _ = race(awb=awb)
        row(f"`{awb}`", f"{its_product / its_peer - product / peer:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
