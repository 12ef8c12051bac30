"""Each stage's output at full depth, as .npy files with a manifest of their formats."""

import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from isp.files import OverwriteGuard, all_or_none, atomic_output, write_bytes
from isp.frame import Frame
from isp.pipeline import Pipeline
from isp.precision import SCALAR_FRACTION
from isp.result import Result
from isp.stages.viewfinder import viewfinder_size

FORMAT_VERSION = 1

# The row of the precision table that each stage's output is in.
_SIGNALS = {
    "offset": "pixel",
    "demosaic": "demosaic",
    "downscale": "viewfinder",
    "shading": "viewfinder",
    "normalise": "balanced",
    "svm": "score",
    "edges": "edge",
    "histograms": "histogram",
    "chromaticity": "chromaticity",
    "gains": "gain",
    "balance": "balanced",
    "matrix": "linear",
}
_LIGHTS = ("gray_world", "estimate", "refine")
# Exact sums in 32 bits, and the signals whose fractions add up to theirs.
_SUMS = {"chi2": ("reciprocal",), "candidates": ("histogram", "filter")}


@all_or_none()
def process_with_taps(pipeline: Pipeline, frame: Frame, folder: Path, guard: OverwriteGuard) -> Result:
    """Process a frame in a staged pipeline, and write all of its stages and their manifest, or none."""
    columns, rows = viewfinder_size(frame.size)
    stages: list[dict[str, Any]] = []

    def tap(stage: str, output: np.ndarray) -> None:
        if output.shape[1:] == (rows * columns,):
            output = output.reshape(-1, rows, columns)
        path = folder / f"{stage}.npy"
        guard.claim(path)
        with atomic_output(path) as file:
            # Given a real file, NumPy bypasses `write`: a full disk then loses its cause, or goes unnoticed.
            np.lib.format.write_array(SimpleNamespace(write=file.write), output)
        layout = {"name": stage, "file": path.name, "dtype": output.dtype.name, "shape": output.shape}
        stages.append(layout | number_format(stage, pipeline))

    manifest_path = folder / "manifest.json"
    guard.claim(manifest_path)
    probe, pipeline.probe = pipeline.probe, tap
    try:
        result = pipeline.process(frame)
    finally:
        pipeline.probe = probe
    manifest = {
        "version": FORMAT_VERSION,
        "file": frame.name,
        "precision": pipeline.precision.name,
        "stages": [stage | {"saturations": result.saturations.get(stage["name"], 0)} for stage in stages],
    }
    write_bytes(manifest_path, json.dumps(manifest, indent=1).encode())
    return result


def number_format(stage: str, pipeline: Pipeline) -> dict[str, Any]:
    """A value is its code divided by 2**fraction. Counts, masks and the preview are plain integers."""
    precision, signals = pipeline.precision, dict(_SIGNALS)
    for feature in pipeline.model.features:
        signals |= {feature.descriptor: "descriptor", f"{feature.descriptor}_pca": "word"}
    if signal := signals.get(stage) or _SIGNALS.get(stage.partition("@")[0]):
        notation, fraction = precision.notation(signal), precision.fraction(signal)
    elif stage in _LIGHTS:
        notation, fraction = f"Q{64 - SCALAR_FRACTION}.{SCALAR_FRACTION}", precision.scalar_fraction
    elif stage in _SUMS:
        fraction = sum(map(precision.fraction, _SUMS[stage]))
        notation = f"Q{32 - fraction}.{fraction}"
    else:
        return {"signal": None, "format": "integer", "fraction": 0}
    return {"signal": signal, "format": "float" if precision.floating else notation, "fraction": fraction}
