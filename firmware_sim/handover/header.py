"""A pipeline's constants as one C header."""

from collections.abc import Iterator

from firmware_sim.handover.c_text import constant_array, identifier
from isp import __version__
from isp.fixed.memory import TABLE, Allocation, Memory
from isp.fixed.overlay import ALIGNMENT
from isp.pipeline import Pipeline
from isp.precision import SIGNALS
from isp.recognition.chi2 import ChiSquared
from isp.result import RawStatistics
from isp.stage import of_type
from isp.workspace import NOISE_FRACTION

FORMAT_VERSION = 2
HEADER = "isp_model.h"


def c_header(pipeline: Pipeline, statistics: RawStatistics) -> str:
    """Return the header for a pipeline whose stages are configured, and the statistics of a frame."""
    parts = [
        f"/* Written by isp export (viewfinder-isp {__version__}). Tables are flat, by rows.\n"
        " * UQm.n is unsigned with m + n bits; in Qm.n, m includes the sign. */",
        "#ifndef ISP_MODEL_H\n#define ISP_MODEL_H",
        "#include <stdint.h>",
        f"#define ISP_MODEL_VERSION {FORMAT_VERSION}",
        f"#ifdef __GNUC__\n#define ISP_ALIGNED __attribute__((aligned({ALIGNMENT})))\n"
        "#else\n#define ISP_ALIGNED\n#endif",
        "/* Measured on the golden frame, in its own codes. The noise is in sixteenths. */\n"
        f"#define ISP_CLIP_LEVEL {statistics.clip_level}\n"
        f"#define ISP_NOISE {round(statistics.noise * 2**NOISE_FRACTION)}\n"
        f"#define ISP_BRIGHTEST {statistics.brightest}",
        *_formats(pipeline),
        *_recognition(pipeline),
        *(_table(name, table) for name, table in named_tables(pipeline.setup.memory).items()),
        "#endif\n",
    ]
    return "\n\n".join(parts)


def named_tables(memory: Memory) -> dict[str, Allocation]:
    """Return the tables by their names in the header."""
    named: dict[str, Allocation] = {}
    for table in (each for each in memory.allocations.values() if each.kind == TABLE):
        named[identifier(f"isp_table_{table.name}", named)] = table
    return named


def _formats(pipeline: Pipeline) -> Iterator[str]:
    precision = pipeline.precision
    for signal, form in precision.formats.items():
        meaning = SIGNALS[signal].meaning
        yield (
            f"/* {precision.notation(signal)}, {form.rounding}, {form.overflow}: {meaning} */\n"
            f"#define ISP_{signal.upper()}_BITS {precision.width(signal)}\n"
            f"#define ISP_{signal.upper()}_FRACTION {form.fraction}"
        )


def _recognition(pipeline: Pipeline) -> Iterator[str]:
    (chi2,) = of_type(ChiSquared, pipeline.stages)
    names: list[str] = []
    for category in pipeline.model.categories:
        names.append(identifier(f"isp_category_{category.name}", names))
    yield f"enum {{ {', '.join([*names, 'isp_categories'])} }};"
    features = " ".join(
        f'X({identifier(bag.feature.descriptor)}, "{bag.feature.descriptor}", {len(bag.chosen)})'
        for bag in chi2.bags
    )
    yield f"/* Each bag of words: prefix, stage name, lanes. */\n#define ISP_FEATURES(X) {features}"
    yield f"#define ISP_SUPPORT_VECTORS {chi2.distances.shape[1]} /* with the padding */"


def _table(name: str, table: Allocation) -> str:
    values = table.values
    shape = "".join(f"[{side}]" for side in values.shape)
    return (
        f"/* {table.format}, {shape}, {values.nbytes} bytes: {table.meaning} */\n"
        f"enum {{ {name}_rows = {len(values)}, {name}_columns = {values.size // len(values)} }};\n"
        + constant_array(name, values)
    )
