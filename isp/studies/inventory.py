"""The tables and buffers that a pipeline holds, each with its number format. It alone looks inside one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from isp.awb.bayes import Bayes
from isp.awb.gray_edge import GrayEdge
from isp.awb.learned import Learned
from isp.awb.minkowski import ShadesOfGray
from isp.awb.steps import LearnedStep, invert
from isp.frame import Frame
from isp.pipeline import Pipeline
from isp.precision import Precision
from isp.result import RawStatistics
from isp.sensor.tuning import Tuning
from isp.stages.geometry import Geometry
from isp.stages.levels import FrontLevels
from isp.stages.viewfinder import viewfinder_size
from isp.studies.taps import number_format
from isp.studies.worst_case import WorstCasePipeline

TABLE, BUFFER = "table", "buffer"
INTEGER, SCALAR = "integer", "Q40.24"

# What else the stages hold, by the name of its attribute: its kind, and its signal if it has one.
_ATTRIBUTES: dict[str, tuple[str, str | None]] = {
    **dict.fromkeys(("row_spans", "column_spans", "spans", "weights", "row_weights"), (TABLE, None)),
    **dict.fromkeys(("pair_starts", "pair_weights", "layout", "logs"), (TABLE, None)),
    **dict.fromkeys(("row_starts", "column_starts", "sizes", "live"), (TABLE, None)),
    **dict.fromkeys(("with_daylight", "without_daylight"), (TABLE, "filter")),
    **dict.fromkeys(("grey", "phases", "planes", "intensity", "wires"), (BUFFER, "tone")),
    "taps": (TABLE, "tap"),
    "strengths": (BUFFER, "edge"),
    "cells": (BUFFER, "cell"),
    "balanced": (BUFFER, "balanced"),
    "linear": (BUFFER, "linear"),
    "pixels": (BUFFER, "pixel"),
    "rgb": (BUFFER, "demosaic"),
}
_NOT_HELD = ("model", "feature", "trained", "sensor", "precision", "backend", "kernels", "probe")
_UNNAMED = ("recogniser", "bags", "modes", "plan", "arrays", "workspaces", "descriptor", "block", "latest")


@dataclass(frozen=True, eq=False)
class Holding:
    name: str
    kind: str
    values: np.ndarray
    format: str
    bits: int  # that a value needs
    meaning: str = ""

    @property
    def packed_bytes(self) -> int:
        """With no bit to spare, as in silicon; `values.nbytes` is what the kernels allocate."""
        return -(-self.values.size * self.bits // 8)

    def as_dict(self) -> dict[str, Any]:
        sizes = {"values": self.values.size, "bytes": self.values.nbytes, "packed_bytes": self.packed_bytes}
        return {"name": self.name, "kind": self.kind, "format": self.format, "bits": self.bits, **sizes}


def inventory(frame: Frame, **settings: Any) -> list[Holding]:
    """All that `Pipeline(**settings)` holds once every stage has run on such a frame, the largest first."""
    outputs: dict[str, np.ndarray] = {}
    pipeline = WorstCasePipeline(**settings, probe=outputs.__setitem__)
    view, precision = pipeline.run_every_stage(frame), pipeline.precision
    found = [
        _holding("viewfinder", BUFFER, view.planes, precision, "viewfinder"),
        _holding("valid", BUFFER, view.valid, precision),
        *model_tables(pipeline, frame),
    ]
    forms = {name: number_format(name, pipeline) for name in outputs}
    stages = (
        _holding(n, BUFFER, outputs[n], precision, f["signal"] or f["format"]) for n, f in forms.items()
    )
    for holding in (*stages, *other_holdings(pipeline)):
        if not any(np.may_share_memory(holding.values, known.values) for known in found):
            found.append(holding)
    return sorted(found, key=lambda holding: -holding.values.nbytes)


def total_bytes(holdings: list[Holding]) -> dict[str, int]:
    """The packed bytes of the tables and of the buffers."""
    return {f"{k}_bytes": sum(h.packed_bytes for h in holdings if h.kind == k) for k in (TABLE, BUFFER)}


def model_tables(pipeline: Pipeline, frame: Frame) -> Iterator[Holding]:
    """The quantised model, the calibration of the frame's sensor, and the lookup tables."""
    entries = [*_recognition(pipeline), *_colours(pipeline, frame), *_estimator(pipeline, frame)]
    if tuning := frame.sensor.tuning:
        entries += _tuning(pipeline, tuning)
    for name, values, form, meaning in entries:
        if values.size:
            yield _holding(name, TABLE, values, pipeline.precision, form, meaning)


def other_holdings(pipeline: Pipeline) -> Iterator[Holding]:
    """Every array that a stage keeps, named by the way to it."""
    for way, values in _arrays(pipeline, (), set()):
        kind, signal = _ATTRIBUTES.get(next(step for step in way[::-1] if not step.isdigit()), (BUFFER, None))
        name = "_".join(step for step in way if step not in _UNNAMED)
        yield _holding(name, kind, values, pipeline.precision, signal)


def front_end_tables(pipeline: Pipeline, statistics: RawStatistics) -> tuple[Geometry, FrontLevels]:
    """Of the last frame through a staged pipeline."""
    mode = next(reversed(pipeline._front_end.modes.values()))
    return mode.geometry, mode.levels(statistics)


def recognition_parts(pipeline: Pipeline) -> tuple[list[Any], Any]:
    """The bags of words, and the SVM."""
    return pipeline._recogniser.bags, pipeline._recogniser.svm


_Entry = tuple[str, np.ndarray, str, str]  # name, values, signal or format, meaning


def _recognition(pipeline: Pipeline) -> Iterator[_Entry]:
    (bags, svm), fraction = recognition_parts(pipeline), pipeline.precision.fraction

    def wide(values: np.ndarray, *signals: str) -> str:
        point = sum(map(fraction, signals))
        return f"Q{8 * values.itemsize - point}.{point}"

    for bag, support, totals in zip(bags, svm.support, svm.totals, strict=True):
        name, means, squares = bag.feature.descriptor, bag.basis_offsets, bag.word_offsets
        yield f"{name}_patches", bag.latest.descriptor.patches, INTEGER, "the lanes that are patches"
        if block := getattr(bag.latest.descriptor, "block", None):
            point = block.cell_rule[2] - block.cell_rule[0] + fraction("cell") - fraction("tone")
            yield f"{name}_windows", block.windows, f"Q{32 - point}.{point}", "cell weights, by radius"
        yield f"{name}_basis", bag.basis, "basis", "PCA, by dimension"
        yield f"{name}_basis_offsets", means, wide(means, "descriptor", "basis"), "-basis . mean"
        yield f"{name}_vocabulary", bag.words, "word", "the visual words"
        yield f"{name}_vocabulary_offsets", squares, wide(squares, "word", "word"), "-|word|^2 / 2"
        yield f"{name}_bin_values", bag.bin_values, INTEGER, "the histogram's bin for each count"
        yield f"{name}_support", support, INTEGER, "bins, by word and support vector"
        yield f"{name}_support_totals", totals, INTEGER, "their sums, by support vector"
    sums = np.arange(2 * max(int(bins.max()) for bins in (*svm.support, *(b.bin_values for b in bags))) + 1)
    yield (
        "reciprocals",
        (svm.one // np.maximum(sums, 1)).astype(np.int32),
        "reciprocal",
        "1 / s, rounded down",
    )
    rates = f"2^-{svm.kernel_formats[0] + pipeline.precision.scalar_fraction - fraction('reciprocal')}"
    yield "svm_rates", svm.rates, f"units of {rates}", "gamma log2(e) / patches, by feature"
    yield "svm_weights", svm.weights, "weight", "by category, kernel of a sum, and support vector"
    yield "svm_biases", svm.biases, wide(svm.biases, "weight", "kernel"), "by category"


def _colours(pipeline: Pipeline, frame: Frame) -> Iterator[_Entry]:
    refiner, ccm, scalars = pipeline._refiner, frame.sensor.ccm, pipeline.precision.scalars
    for name, ellipse in refiner.ellipses.items():
        step = refiner.steps[name]
        yield f"{name}_centre", ellipse.centre, "chromaticity", "of the segment's ellipse"
        yield f"{name}_whitening", ellipse.whitening, "ellipse", "takes that ellipse to the unit circle"
        yield f"{name}_min_coverage", scalars([refiner.min_coverage[name]]), SCALAR, "the coverage limit"
        yield f"{name}_memory_ellipse", step.ellipse, SCALAR, "centre, two unit axes, their half lengths"
        if (votes := refiner.votes[name]) is not None:
            yield f"{name}_votes", votes, INTEGER, "whether a colour word's cells may join the segment"
        for daylight, (hidden, output, *_) in step.layers.items() if isinstance(step, LearnedStep) else ():
            prefix = f"{name}_{'daylight_step' if daylight else 'step'}"
            yield f"{prefix}_hidden", hidden, "step", "the learned step's first layer, biases last"
            yield f"{prefix}_output", output, "step", "its second layer"
    yield "colour_matrix", pipeline._colour.matrix(ccm), "matrix", "balanced sensor RGB to linear sRGB"
    if ccm:
        yield "inverse_matrix", scalars(invert(ccm)), SCALAR, "linear sRGB to balanced sensor RGB"
    if daylight_white := frame.sensor.d65_white:
        yield "daylight_white", scalars(daylight_white), SCALAR, "the sensor's response to D65"
    if pipeline.preview:
        curve = pipeline._renderer.curves(frame.sensor.gamma)
        yield "gamma_curve", curve, INTEGER, "the output code of each linear code"
    if shading := frame.sensor.shading:
        gains = pipeline.precision.quantise(shading.gains, "shading", np.int16)
        yield "shading_gains", gains, "shading", "by temperature, channel, and cell of the whole sensor"
        yield "shading_kelvins", scalars(shading.temperatures), SCALAR, "those temperatures"


def _tuning(pipeline: Pipeline, tuning: Tuning) -> Iterator[_Entry]:
    scalars, estimator = pipeline.precision.scalars, pipeline.estimator
    if len(tuning.matrices):
        matrices = pipeline.precision.quantise(tuning.matrices[:, 1:], "matrix", np.int32)
        yield "tuned_matrices", matrices, "matrix", "by temperature; the preview's is interpolated"
        yield "tuned_kelvins", scalars(tuning.matrices[:, 0]), SCALAR, "those temperatures"
    if len(tuning.saturations):
        yield "tuned_saturations", scalars(tuning.saturations), SCALAR, "lux, and the factor on chroma"
    if len(tuning.curve):
        yield "tuned_curve", scalars(tuning.curve), SCALAR, "the curve of greys: kelvin, R/G and B/G"
    if not isinstance(estimator, Bayes):
        return
    yield "bayes_zones", np.array(tuning.zones, np.int32), INTEGER, "rows and columns"
    yield "bayes_settings", scalars([*tuning.settings.values()]), SCALAR, ", ".join(tuning.settings)
    if len(tuning.curve):
        priors = [(lux, *point) for lux, prior in tuning.priors.items() for point in prior]
        yield "bayes_priors", scalars(priors), SCALAR, "lux, kelvin and log-likelihood"
        yield "bayes_kelvins", scalars(estimator._range(tuning)), SCALAR, "the range of the chosen mode"


def _estimator(pipeline: Pipeline, frame: Frame) -> Iterator[_Entry]:
    estimator = pipeline.estimator
    if isinstance(estimator, GrayEdge):
        taps = estimator.edges_for(viewfinder_size(frame.size)[::-1]).taps
        yield "estimator_taps", taps, "tap", "by response, down then across"
    if isinstance(estimator, GrayEdge | ShadesOfGray) and hasattr(estimator.mean, "power_formats"):
        yield "estimator_powers", estimator.mean.power_formats[1], SCALAR, "x to the p, for x from 0 to 1"
    if isinstance(estimator, Learned):
        yield "estimator_logs", estimator.histograms.logs, SCALAR, "8 log2(x), for x from 0 to 1"


def _holding(
    name: str, kind: str, values: np.ndarray, precision: Precision, form: str | None = None, meaning: str = ""
) -> Holding:
    bits = 1 if values.dtype == np.bool_ else 8 * values.itemsize
    if values.dtype.kind == "f":
        form = "float"
    elif form and form in precision.formats:
        form, bits = precision.notation(form), precision.width(form)
    elif kind == TABLE and form == INTEGER:
        bits = max(int(values.max()).bit_length(), 1)
    return Holding(name, kind, values, form or INTEGER, bits, meaning)


def _arrays(part: Any, way: tuple[str, ...], seen: set[int]) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
    if id(part) in seen:
        return
    seen.add(id(part))
    members: list[tuple[Any, Any]] = []
    if isinstance(part, np.ndarray):
        if part.size:
            yield way, part
    elif isinstance(part, dict):
        members = list(part.items())
    elif isinstance(part, tuple | list):
        names = getattr(part, "_fields", None) or [_label(item, i) for i, item in enumerate(part)]
        members = list(zip(names, part, strict=True))
    elif type(part).__module__.startswith("isp.") and hasattr(part, "__dict__"):
        members = [(name, value) for name, value in vars(part).items() if name not in _NOT_HELD]
    for name, member in members:
        yield from _arrays(member, (*way, name.strip("_")) if isinstance(name, str) else way, seen)


def _label(item: Any, place: int) -> str:
    return item.feature.descriptor if hasattr(item, "feature") else str(place)
