"""The files of a firmware library that hold its kernels. They depend on no frame and on no table."""

from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from isp.translator.function import NOTHING, wrapped
from isp.translator.unit import Unit


def exported_name(entry: str) -> str:
    """Return what other files of C call the entry `package.module.name`."""
    return "_".join(["isp", *entry.replace("._", ".").split(".")[-2:]])


def kernel_files(unit: Unit, entries: Iterable[str], callers: dict[str, str]) -> dict[str, str]:
    """Return the texts by their names, with those of `callers`, whose code may refer to the unit's types."""
    heads, wrappers = [], []
    for entry in entries:
        function = unit.entry(entry)
        parameters = ", ".join(map(unit.declaration, function.parameters, function.names))
        head = f"{unit.c_type(function.result)} {exported_name(entry)}({parameters})"
        call = f"{'return ' * (function.result != NOTHING)}{function.reference}({', '.join(function.names)});"
        heads.append(wrapped(f"{head};", ""))
        wrappers.append(f"{wrapped(f'ISP_TARGET {head}', '')}\n{{\n{wrapped(call, '    ')}\n}}")
    types, kernels, exported, declared, *called = unit.parts(
        "\n\n".join(wrappers), "\n".join(heads), *callers.values()
    )
    native = Path(str(files("isp") / "native"))
    return {
        "kernels.h": (
            "/* The types of the kernels, and those kernels that the stages call. */\n"
            f'#ifndef ISP_KERNELS_H\n#define ISP_KERNELS_H\n\n#include "kernel.h"\n\n'
            f"{types}\n\n{declared}\n\n#endif\n"
        ),
        "kernels.c": (
            "/* The kernels, translated from the model's Python. Each names its source. */\n"
            '#include "kernels.h"\n\n'
            '#ifdef __clang__\n#pragma clang diagnostic ignored "-Wunused-function"\n#endif\n\n'
            f"{kernels}\n\n{exported}\n"
        ),
        **dict(zip(callers, called, strict=True)),
        **{
            f"native/{path.relative_to(native).as_posix()}": path.read_text("utf-8")
            for path in sorted(native.rglob("*.h"))
        },
    }
