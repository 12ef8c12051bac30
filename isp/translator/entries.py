"""The table through which Python, and the twins' harness, call the entries of the generated C."""

from itertools import count

from isp.translator.function import NOTHING, Function, wrapped
from isp.translator.kinds import BOOL, Integer, Tuple, signature
from isp.translator.source import Symbol
from isp.translator.unit import Unit

# With these, GCC vectorises the loops that take roots, divide, or read many arrays.
COMPILER_FLAGS = [
    "-std=c99",
    "-O3",
    "-fno-math-errno",
    "-fno-trapping-math",
    "--param=vect-max-version-for-alias-checks=100",
]


def entry_table(unit: Unit, entries: list[Symbol]) -> str:
    """Return the kernels and `ENTRIES`: for each of them, a function of a row of words that fills another."""
    callers = [_caller(unit, unit.entry(entry.full_name), i) for i, entry in enumerate(entries)]
    listed = wrapped(", ".join(f"call_{i}" for i in range(len(entries))), "    ")
    return unit.text([*callers, f"isp_entry *const ENTRIES[] = {{\n{listed}\n}};"])


def entry_list(unit: Unit, entries: list[Symbol]) -> list[str]:
    """Return each entry's name, its arguments' signature, and a letter for each number that it returns."""
    functions = {entry.full_name: unit.entry(entry.full_name) for entry in entries}
    return [
        f"{name} {signature(Tuple(each.parameters))} {_results(each)}" for name, each in functions.items()
    ]


def _results(function: Function) -> str:
    kinds = function.result.items if isinstance(function.result, Tuple) else [function.result]
    return "".join("b" if kind == BOOL else "i" for kind in kinds)


def _caller(unit: Unit, function: Function, number: int) -> str:
    call, result = unit.call(function, (f"words[{i}]" for i in count())), function.result
    if isinstance(result, Integer):
        lines = [f"results[0] = {call};"]
    elif result == NOTHING:
        lines = [f"{call};", "results[0] = 0;"]
    else:
        assert isinstance(result, Tuple)
        members = (f"results[{i}] = found.{result.member(i)};" for i in range(len(result.items)))
        lines = [f"const {unit.c_type(result)} found = {call};", *members]
    body = "\n".join(wrapped(line, "    ") for line in lines)
    return f"ISP_TARGET static void call_{number}(const int64_t *words, int64_t *results)\n{{\n{body}\n}}"
