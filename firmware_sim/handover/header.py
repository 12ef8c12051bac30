"""A pipeline's constants as one C header."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, count
from typing import Any

import numpy as np

from isp import __version__
from isp.fixed.backend import covered_by_c
from isp.frame import Frame
from isp.pipeline import Pipeline
from isp.precision import SIGNALS, Rule
from isp.result import RawStatistics
from isp.stages.fused import FusedFrontEnd
from isp.studies.inventory import (
    INTEGER,
    TABLE,
    front_end_tables,
    model_tables,
    other_holdings,
    recognition_parts,
)

FORMAT_VERSION = 1
_PER_LINE = 16
_FRONT_SCRATCH = ("ring", "clips", "sums", "quads", "marks")


def c_header(pipeline: Pipeline, frame: Frame, statistics: RawStatistics) -> str:
    """For a staged pipeline that has just processed `frame`, and measured `statistics` on it."""
    parts = [
        f"/* Written by isp export (viewfinder-isp {__version__}). Tables are flat, by rows.\n"
        " * UQm.n is unsigned with m + n bits; in Qm.n, m includes the sign. */",
        "#ifndef ISP_MODEL_H\n#define ISP_MODEL_H",
        "#include <stdint.h>",
        f"#define ISP_MODEL_VERSION {FORMAT_VERSION}",
        "/* Measured on the golden frame, in its own codes. The noise is in sixteenths. */\n"
        f"#define ISP_CLIP_LEVEL {statistics.clip_level}\n#define ISP_NOISE {round(16 * statistics.noise)}\n"
        f"#define ISP_BRIGHTEST {statistics.brightest}",
        *_formats(pipeline),
        *_recognition(pipeline),
        *(
            _front_end(pipeline, frame, statistics)
            if frame.layout.order and covered_by_c(pipeline.precision)
            else ()
        ),
        *_tables(pipeline, frame),
        "#endif\n",
    ]
    return "\n\n".join(parts)


def _identifier(name: str) -> str:
    """Names of categories are the user's, so any other character is written as its code."""
    return re.sub(r"[^A-Za-z0-9_]", lambda found: f"_{ord(found[0]):x}_", name)


def _distinct_identifiers(names: Iterable[str]) -> list[str]:
    """Two names can give one identifier, as `a b` and `a_20_b` do. The later then gets a number."""
    found: dict[str, None] = {}
    for plain in map(_identifier, names):
        spellings = chain([plain], (f"{plain}_{number}" for number in count(2)))
        found[next(spelling for spelling in spellings if spelling not in found)] = None
    return list(found)


def _formats(pipeline: Pipeline) -> Iterator[str]:
    precision = pipeline.precision
    for signal, form in precision.formats.items():
        meaning = SIGNALS[signal].meaning
        yield (
            f"/* {precision.notation(signal)}, {form.rounding}, {form.overflow}: {meaning} */\n"
            f"#define ISP_{signal.upper()}_BITS {precision.width(signal)}\n"
            f"#define ISP_{signal.upper()}_FRACTION {form.fraction}"
        )


def _rule(rule: Rule) -> str:
    return "{{{}, {}, {}, {}}}".format(*rule[1:5])


def _recognition(pipeline: Pipeline) -> Iterator[str]:
    bags, svm = recognition_parts(pipeline)
    names = _distinct_identifiers(f"isp_category_{category.name}" for category in pipeline.model.categories)
    yield f"enum {{ {', '.join([*names, 'isp_categories'])} }};"
    features = " ".join(
        f'X({_identifier(bag.feature.descriptor)}, "{bag.feature.descriptor}", {len(bag.latest.chosen)})'
        for bag in bags
    )
    yield f"/* Each bag of words: prefix, stage name, lanes. */\n#define ISP_FEATURES(X) {features}"
    yield f"#define ISP_SUPPORT_VECTORS {svm.distances.shape[1]} /* with the padding */"
    if covered_by_c(pipeline.precision):
        yield f"/* The isp_rule of isp_project. */\n#define ISP_WORD_RULE {_rule(bags[0].rule)}"


class _PlanFields:
    """Stands in for the C kernels, which need not be built here."""

    @staticmethod
    def plan(packing: str, rule: Rule, arrays: dict[str, np.ndarray], **numbers: Any) -> dict[str, str]:
        shown = {
            n: f"{{{', '.join(map(str, v))}}}" if isinstance(v, list) else str(v) for n, v in numbers.items()
        }
        return {"packing": f"ISP_{packing.upper()}", "rule": _rule(rule), **shown}


def _front_end(pipeline: Pipeline, frame: Frame, statistics: RawStatistics) -> Iterator[str]:
    geometry, levels = front_end_tables(pipeline, statistics)
    fused = FusedFrontEnd(geometry, _PlanFields)
    fields, scratch = dict(fused.plan_for(levels)), []
    for name, array in fused.arrays.items():
        if name in _FRONT_SCRATCH:
            fields[name] = f"isp_front_{name}"
            scratch.append(f"static {array.dtype}_t {fields[name]}[{array.size}]")
        else:
            fields[name] = f"isp_table_front_{name}"
            yield _array(f"front_{name}", array, INTEGER, "see isp_front_plan")
    height, stride = len(frame.pixels), frame.pixels[0].nbytes
    yield (
        f"/* For isp_front_end on {frame.size[0]}x{frame.size[1]} {frame.layout.name}:\n"
        " *     ISP_FRONT_SCRATCH;\n *     static const isp_front_plan plan = ISP_FRONT_PLAN; */\n"
        f"#define ISP_FRAME_STRIDE {stride}\n#define ISP_FRAME_BYTES {height * stride}\n"
        + "#define ISP_FRONT_SCRATCH \\\n    "
        + "; \\\n    ".join(scratch)
        + "\n#define ISP_FRONT_PLAN { \\\n"
        + "".join(f"    .{name} = {value}, \\\n" for name, value in fields.items())
        + "}"
    )


def _tables(pipeline: Pipeline, frame: Frame) -> Iterator[str]:
    """The model's, and those of an estimator that has any."""
    others = [held for held in other_holdings(pipeline) if held.kind == TABLE and held.format != INTEGER]
    tables = [*model_tables(pipeline, frame), *others]
    for name, table in zip(_distinct_identifiers(table.name for table in tables), tables, strict=True):
        yield _array(name, table.values, table.format, table.meaning or "as its kernel takes it")


def _array(name: str, values: np.ndarray, form: str, meaning: str) -> str:
    name, flat = f"isp_table_{name}", values.astype(np.int64).ravel().tolist()
    element = "uint8_t" if values.dtype == np.bool_ else f"{values.dtype}_t"
    lines = (",".join(map(str, flat[i : i + _PER_LINE])) for i in range(0, len(flat), _PER_LINE))
    shape = "".join(f"[{side}]" for side in values.shape)
    return (
        f"/* {form}, {shape}, {values.nbytes} bytes: {meaning} */\n"
        f"enum {{ {name}_rows = {len(values)}, {name}_columns = {values.size // len(values)} }};\n"
        f"static const {element} {name}[{values.size}] = {{\n" + ",\n".join(lines) + "\n};"
    )
