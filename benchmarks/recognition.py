"""Extraction against OpenCV's SIFT on the same patches and channels, and the latency of models.

python benchmarks/recognition.py [MODEL.npz ...]
"""

import sys

import common
import numpy as np
from peer import Peer

import isp
from isp.fixed.memory import Memory
from isp.fixed.program import Program
from isp.recognition.descriptors import make_descriptor
from isp.workspace import FrameState

ROUNDS = 40
CHANNELS = {
    "sift": 1,
    **dict.fromkeys(("rgb-sift", "joint-rgb-sift", "opponent-sift", "c-sift", "w-sift"), 3),
}


def extraction(frame):
    """Ours starts from linear RGB. OpenCV is handed finished 8-bit planes."""
    pipeline, peer = isp.Pipeline(), Peer(common.BLACK)
    view, precision = pipeline.front_end(frame), pipeline.precision
    pipeline.recognise(view)
    image = pipeline.stage("normalise").image.copy()
    planes = (255 * np.sqrt(image / precision.one("balanced"))).astype(np.uint8).reshape(3, *view.valid.shape)
    row = common.table("descriptor", "ms", "OpenCV ms", "ratio")
    for name, channels in CHANNELS.items():
        memory = Memory(precision)
        descriptor = make_descriptor(name, view.valid.shape, 10, memory)
        program = Program(
            [descriptor.calls(image, view.sensor, memory.record("state", FrameState))], pipeline.backend
        )
        assert len(descriptor.patches) == len(peer.keypoints)
        calls = [
            lambda _, program=program: program.run(),
            lambda _, channels=channels: [
                peer.sift.compute(plane, peer.keypoints) for plane in planes[:channels]
            ],
        ]
        ours, theirs = common.interleaved(calls, ROUNDS // 4)
        row(name, f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.0f}×")


def latency(frames, models):
    pipelines = [isp.Pipeline(model=model) for model in models]
    views = [pipelines[0].front_end(frame) for frame in frames]
    calls = [lambda i, p=p: p.recognise(views[i % len(views)]) for p in pipelines]
    calls += [lambda i, p=p: p.process(frames[i % len(frames)]) for p in pipelines]
    row = common.table("model", "recognition ms", "whole frame ms")
    for model, times in zip(models, common.interleaved(calls, ROUNDS).reshape(2, -1).T, strict=True):
        row(model, *(f"{ms:.2f}" for ms in times))


if __name__ == "__main__":
    shots = [
        isp.Frame.from_array(mosaic, "SRGGB10", common.SENSOR) for mosaic in common.mosaics((1640, 1232), 4)
    ]
    extraction(shots[0])
    latency(shots, ["default", *sys.argv[1:]])
