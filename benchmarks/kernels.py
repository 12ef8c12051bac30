"""`isp.demosaic` and `isp.chi2_distances` against libraries, on one thread: python benchmarks/kernels.py"""

from common import interleaved, mosaics, table  # isort: split

import cv2
import numpy as np
from colour_demosaicing import demosaicing_CFA_Bayer_Malvar2004
from sklearn.metrics.pairwise import additive_chi2_kernel

import isp


def chi2_times(queries, rounds):
    rng = np.random.default_rng(0)
    xs = [rng.dirichlet(np.ones(1000), queries).astype(np.float32) for _ in range(rounds + 1)]
    y = rng.dirichlet(np.ones(1000), 1000).astype(np.float32)  # as support vectors do, these stay
    rows = list(y)
    calls = [
        lambda t: isp.chi2_distances(xs[t], y),
        lambda t: [[cv2.compareHist(a, b, cv2.HISTCMP_CHISQR_ALT) for b in rows] for a in xs[t]],
        lambda t: additive_chi2_kernel(xs[t], y),
    ]
    return interleaved(calls, rounds)


def malvar_times(frames, out):
    calls = [
        lambda t: isp.demosaic(frames[t % 8], "RGGB", out=out, method="malvar"),
        lambda t: demosaicing_CFA_Bayer_Malvar2004(frames[(t + 4) % 8], "RGGB"),
    ]
    return interleaved(calls, 10)


def main():
    row = table("call", "ms", "against OpenCV", "against scikit-learn", "against colour-demosaicing")
    frames, out = mosaics((1640, 1232)), np.empty((1232, 1640, 3), np.uint16)
    calls = [
        lambda t: isp.demosaic(frames[t % 8], "RGGB", out=out),
        lambda t: cv2.cvtColor(frames[(t + 4) % 8], cv2.COLOR_BayerRGGB2RGB, dst=out),
    ]
    ours, opencv = interleaved(calls, 100)
    row("`demosaic`, 1640×1232", f"{ours:.2f}", f"{opencv / ours:.1f}×", "", "")
    ours, colour = malvar_times(frames, out)
    row('the same with `method="malvar"`', f"{ours:.2f}", "", "", f"{colour / ours:.0f}×")
    for queries, rounds in ((1, 100), (1000, 2)):
        ours, opencv, scikit = chi2_times(queries, rounds)
        row(
            f"`chi2_distances`, {queries}×1000×1000",
            f"{ours:.2f}",
            f"{opencv / ours:.1f}×",
            f"{scikit / ours:.1f}×",
            "",
        )


if __name__ == "__main__":
    main()
