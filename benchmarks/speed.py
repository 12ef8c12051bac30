"""The whole path against the peer, frame about, on one thread: python benchmarks/speed.py [DATA]

The kernels were tuned on the built-in frames. DATA adds a column for eight photographs that they were not.
"""

import sys
from functools import cache
from pathlib import Path

from common import BLACK, SENSOR, interleaved, mosaics, packed, table
from peer import Peer
from workloads import mosaic

import isp
from isp.fixed.backend import native_instruction_sets

ROUNDS = 128
MAIN = (1640, 1232)
SIZES = MAIN, (640, 480), (1536, 864), (2304, 1296), (4056, 3040)
# The headline holds for AVX2 alone, so a wider instruction set gets a row of its own.
BACKEND = "c-avx2" if "avx2" in native_instruction_sets() else "auto"


@cache
def frames_of(size, data):
    return [mosaic(Path(data), size, 2 * i) for i in range(8)] if data else mosaics(size)


def race(data=None, size=MAIN, csi2p=False, backend=BACKEND, **options):
    """Milliseconds of the peer and of the product."""
    frames, peer, pipeline = frames_of(size, data), Peer(BLACK), isp.Pipeline(backend=backend, **options)
    # The peer has no unpacker, so it always gets plain samples.
    inputs, name = ([*map(packed, frames)], "SRGGB10_CSI2P") if csi2p else (frames, "SRGGB10")

    def product(turn):
        # Not the frame that the peer has just pulled into the cache.
        pipeline.process(isp.Frame.from_array(inputs[(turn + 4) % len(inputs)], name, SENSOR, size))

    return interleaved([lambda turn: peer.process(frames[turn % len(frames)]), product], ROUNDS)


def main(data=None):
    row = table("case", "peer, ms", "product, ms", "ratio", *["ratio on other photographs"] * bool(data))
    cases = {f"{w}×{h}": {"size": (w, h)} for w, h in SIZES}
    cases |= {
        "packed CSI2P": {"csi2p": True},
        '`model="paper"`': {"model": "paper"},
        '`backend="numba"`': {"backend": "numba"},
        '`precision="float"`': {"precision": "float", "backend": "numba"},
        "`preview=False`": {"preview": False},
    }
    if "avx512" in native_instruction_sets():
        cases['`backend="c-avx512"`'] = {"backend": "c-avx512"}
    for name, options in cases.items():
        races = [race(source, **options) for source in dict.fromkeys([None, data])]
        ratios = (f"{peer / product:.1f}×" for peer, product in races)
        row(name, f"{races[0][0]:.1f}", f"{races[0][1]:.2f}", *ratios)

    row = table("`--awb`", "time added, as a share of the peer's")
    peer, product = race()
    for awb in ("max-rgb", "shades-of-gray", "gray-edge", "gray-edge:n=2,p=5,sigma=2", "learned"):
        its_peer, its_product = race(awb=awb)
        row(f"`{awb}`", f"{its_product / its_peer - product / peer:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
