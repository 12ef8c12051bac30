"""A frame's bytes as plain samples."""

from dataclasses import replace

import numpy as np

from isp.fixed.buffers import read_only, round_up
from isp.frame import Frame
from isp.kernels.pisp import decompress
from isp.kernels.unpack import unpack_rows
from isp.layout import GROUPS, Layout

LOSSY = "PISP_COMP1 is lossy. For exact samples, capture an unpacked format (rpicam-raw --mode W:H:BITS:U)."


def samples_of(frame: Frame) -> np.ndarray:
    """uint16 (H, W) without padding, or (H, W, 3) for linear RGB. It may share the frame's memory."""
    return unpacked(frame).pixels[:, : frame.size[0]]


def unpacked(frame: Frame) -> Frame:
    """The same frame with a uint16 for each sample."""
    layout, (width, height) = frame.layout, frame.size
    if layout.packing in ("u16", "rgb"):
        return frame
    samples = np.empty((height, round_up(width, GROUPS[layout.packing][0])), np.uint16)
    if layout.packing == "pisp":
        decompress(read_only(frame.pixels), samples)
        frame = replace(frame, warnings=(*frame.warnings, LOSSY))
    else:
        unpack_rows(read_only(frame.pixels), 0, height, layout.bits, samples)
    return replace(frame, pixels=samples, layout=Layout(layout.order, layout.bits, "u16"))
