"""A pipeline's constants as one C header."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, count

import numpy as np

from isp import __version__
from isp.context import FrameContext
from isp.fixed.formats import INTEGER, Rule
from isp.fixed.memory import TABLE
from isp.pipeline import Pipeline
from isp.precision import SIGNALS
from isp.recognition.chi2 import ChiSquared
from isp.stage import of_type
from isp.stages.defects import Defects, is_mended, listed_defects
from isp.stages.fused import NativePlan
from isp.stages.geometry import geometry_of

FORMAT_VERSION = 1
_PER_LINE = 16


def c_header(pipeline: Pipeline, view: FrameContext) -> str:
    """Return the header for a staged pipeline that has just given `view`, and rendered it."""
    statistics = view.statistics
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
        *(_front_end(pipeline, view) if view.mode.layout.order and pipeline.precision.runs_in_c else ()),
        *_tables(pipeline),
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
    return f"{{{rule.bias}, {rule.right}, {rule.lowest}, {rule.highest}}}"


def _recognition(pipeline: Pipeline) -> Iterator[str]:
    (chi2,) = of_type(ChiSquared, pipeline.stages)
    bags = chi2.bags
    names = _distinct_identifiers(f"isp_category_{category.name}" for category in pipeline.model.categories)
    yield f"enum {{ {', '.join([*names, 'isp_categories'])} }};"
    features = " ".join(
        f'X({_identifier(bag.feature.descriptor)}, "{bag.feature.descriptor}", {len(bag.chosen)})'
        for bag in bags
    )
    yield f"/* Each bag of words: prefix, stage name, lanes. */\n#define ISP_FEATURES(X) {features}"
    yield f"#define ISP_SUPPORT_VECTORS {chi2.distances.shape[1]} /* with the padding */"
    if pipeline.precision.runs_in_c:
        yield f"/* The isp_rule of isp_project. */\n#define ISP_WORD_RULE {_rule(bags[0].source.rule)}"


def _front_end(pipeline: Pipeline, view: FrameContext) -> Iterator[str]:
    mends = bool(of_type(Defects, pipeline.stages)) and is_mended(view.mode)
    frame, plan = view.frame, NativePlan(geometry_of(view.mode), mends, listed_defects(view.mode))
    numbers = plan.fields(view.levels)
    fields = {
        name: f"{{{', '.join(map(str, v))}}}" if isinstance(v, list) else v for name, v in numbers.items()
    }
    fields |= {"packing": f"ISP_{numbers['packing'].upper()}", "rule": _rule(numbers["rule"])}
    fields |= {name: f"isp_table_front_{name}" for name in plan.tables}
    fields |= {name: f"isp_front_{name}" for name in plan.scratch}
    scratch = [f"static {array.dtype}_t {fields[name]}[{array.size}]" for name, array in plan.scratch.items()]
    for name, array in plan.tables.items():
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


def _tables(pipeline: Pipeline) -> Iterator[str]:
    tables = [each for each in pipeline.setup.memory.allocations.values() if each.kind == TABLE]
    for name, table in zip(_distinct_identifiers(table.name for table in tables), tables, strict=True):
        yield _array(name, table.values, table.format, table.meaning)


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
