"""The stages' warnings as the flags of `isp_result`: when C sets each, and which words each stands for."""

from collections.abc import Callable, Iterable
from typing import Any

from isp.awb.bayes import FEW_ZONES, NO_GREY, Bayes
from isp.awb.estimator import DROWNED
from isp.awb.gray_world import NOTHING_TO_MEASURE
from isp.awb.lights import ODD_LIGHT
from isp.awb.segment import why_unrefined
from isp.context import FULL_TRUST, Mode
from isp.pipeline import Pipeline
from isp.stage import of_type
from isp.stages.raw_statistics import FEWER_BITS, SWAPPED_BYTES, WRONG_PHASE, MeasureRaw

# From the lowest bit.
MEANINGS = {
    "SWAPPED_BYTES": "the samples are noise, but a picture in the other byte order",
    "TOO_DEEP": "a sample has more bits than the format",
    "WRONG_PHASE": "the Bayer order is not the stated one",
    "FEWER_BITS": "the samples were taken as 10 bits",
    "NOTHING_TO_MEASURE": "the frame is black or clipped",
    "DROWNED": "in noise, so the light has mostly faded to gray-world's",
    "ODD_LIGHT": "it lies far from the tuning's curve of greys",
    "FEW_ZONES": "bayes had too few, and gave gray-world's light",
    "NO_GREY": "bayes found none, and guessed",
}
_DOUBTS = {SWAPPED_BYTES: "SWAPPED_BYTES", WRONG_PHASE: "WRONG_PHASE", FEWER_BITS: "FEWER_BITS"}
_WORDS = {
    NOTHING_TO_MEASURE: "NOTHING_TO_MEASURE",
    DROWNED: "DROWNED",
    ODD_LIGHT: "ODD_LIGHT",
    FEW_ZONES: "FEW_ZONES",
    NO_GREY: "NO_GREY",
}


def conditions(pipeline: Pipeline, mode: Mode, address: Callable[[Any], str]) -> dict[str, str]:
    """Return the C that says whether each flag is set. `address` gives a record's."""
    (raw,), estimator = of_type(MeasureRaw, pipeline.stages), pipeline.estimator
    found = {
        "TOO_DEEP": f"state->peak >> {mode.layout.bits}",
        "NOTHING_TO_MEASURE": "!state->is_measurable",
        "ODD_LIGHT": "state->is_light_odd",
    }
    if not mode.is_photograph:
        doubt = f"state->measures_raw && {address(raw.doubt)}->kind"
        found |= {flag: f"{doubt} == {kind}" for kind, flag in _DOUBTS.items()}
    if estimator.fades or (pipeline.refine and not why_unrefined(mode.sensor)):
        found["DROWNED"] = f"state->trust < {FULL_TRUST // 2}"
    if isinstance(estimator, Bayes):
        warning = f"state->estimates && {address(estimator.outcome)}->warning"
        found |= {_WORDS[words]: f"{warning} == {kind}" for kind, words in enumerate([FEW_ZONES, NO_GREY], 1)}
    return found


def flags_of(pipeline: Pipeline, warnings: Iterable[str]) -> int:
    """Return the flags for the model's warnings about the frame that it has just run."""
    (raw,) = of_type(MeasureRaw, pipeline.stages)
    names = {*map(_WORDS.get, warnings), _DOUBTS.get(raw.doubt.kind)}
    return sum(1 << bit for bit, name in enumerate(MEANINGS) if name in names)
