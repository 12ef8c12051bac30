"""Whether a dump's bytes look like pictures of the size that was stated. Rows come without padding."""

import numpy as np

from isp.layout import GROUPS, Layout

SEAM_ROWS = 16

_FEWEST_SAMPLES = 32  # along a side, for a verdict
_RUN = 16  # samples that are averaged, so that noise does not hide a seam


def is_garbled(rows: np.ndarray, layout: Layout) -> bool:
    """Whether the rows are plainly no picture: they do not line up, or 8-bit samples are halves of 16."""
    if len(rows) < _FEWEST_SAMPLES:
        return False
    tops = np.arange(0, len(rows) - 2, len(rows) // _FEWEST_SAMPLES)
    upper, lower = _samples(rows[tops], layout), _samples(rows[tops + 2], layout)
    if upper.shape[1] < _FEWEST_SAMPLES:
        return False
    same_colour = 1 if layout.packing.startswith("csi2p") else 2
    across = np.abs(upper[:, same_colour:] - upper[:, :-same_colour])
    if np.median(np.abs(lower - upper)) > 3 * np.median(across) > 0:
        return True
    return layout.packing == "u8" and bool(np.median(across[:, ::2]) > 4 * (np.median(across[:, 1::2]) + 1))


def are_byte_pairs(rows: np.ndarray) -> bool:
    """Whether 16-bit words are plainly two 8-bit samples: their low bytes show what their high bytes do."""
    even_rows = rows[:: 2 * (len(rows) // (4 * _FEWEST_SAMPLES) or 1)]
    low, high = even_rows[:, ::4].ravel(), even_rows[:, 1::4].ravel()
    # A few flat levels can correlate by chance.
    is_varied = min(len(np.unique(low)), len(np.unique(high))) >= _FEWEST_SAMPLES
    is_widened = np.array_equal(low, high)  # 8 bits, scaled to 16
    return is_varied and not is_widened and bool(np.corrcoef(low, high)[0, 1] > 0.5)


def runs_on(top: np.ndarray, seam: np.ndarray, layout: Layout) -> bool:
    """Whether a picture goes on past what should be its last row.

    `top` is a frame's first SEAM_ROWS rows; `seam` is its last as many, and the next frame's first. In a
    video the next frame starts as this one did, or as something new; only in one picture does it start
    as this one ended.
    """
    samples = _samples(np.vstack([top, seam]), layout)
    if samples.shape[1] < _FEWEST_SAMPLES:
        return False
    runs = samples[:, : samples.shape[1] // _RUN * _RUN].reshape(len(samples), -1, _RUN).sum(axis=2)
    start, end, after = runs.reshape(3, SEAM_ROWS // 2, -1)  # in pairs of rows, so that colours match
    usual = (_gap(end[:-1], end[1:]) + _gap(after[:-1], after[1:])) / 2
    across, to_own_start = _gap(end[-1], after[0]), _gap(end[-1], start[0])
    is_no_repeat = _gap(start, after) > 2 * usual and _gap(start[0], after[0]) > 1.3 * across
    return is_no_repeat and across <= 2 * usual and to_own_start > 1.3 * across


def _gap(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.abs(first - second).mean())


def _samples(rows: np.ndarray, layout: Layout) -> np.ndarray:
    """int32. Of CSI-2 packing only the first byte of each group: always the high bits of one colour."""
    if layout.packing == "pisp":
        from isp.fixed.buffers import read_only
        from isp.kernels.pisp import decompress

        samples = np.empty(rows.shape, np.uint16)
        decompress(read_only(rows), samples)
    elif layout.is_packed:
        samples = rows[:, :: GROUPS[layout.packing][1]]
    else:
        samples = rows.view(layout.word_type) if layout.word_type else rows
    return samples.astype(np.int32)
