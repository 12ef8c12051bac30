"""Write the trials with the plain kernels' results, and the C that replays them: `write.py FOLDER`."""

import ctypes
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from trials import Trial, all_trials

from isp.fixed import native
from isp.translator.entries import COMPILER_FLAGS, entry_table
from isp.translator.unit import Unit

SCRATCH, UNCHANGED, CHANGED = range(3)


def numbers(*values: int) -> bytes:
    return np.array(values, np.int64).tobytes()


def filled(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def text(words: str) -> bytes:
    return numbers(len(data := words.encode() + b"\0")) + filled(data)


def named_leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple):
        for field, item in zip(getattr(value, "_fields", range(len(value))), value, strict=True):
            yield from named_leaves(item, f"{name}.{field}")
    else:
        yield name, value


def recorded(trial: Trial, entry: int) -> bytes:
    """Run a trial on the plain kernels, and return it as replay.c reads it."""
    call, blocks, word = trial.call, [], 0
    for argument in zip(call.arguments, call.function.function.__code__.co_varnames, strict=False):
        for name, leaf in named_leaves(*argument):
            if isinstance(leaf, np.ndarray | ctypes.Structure):
                array = leaf if isinstance(leaf, np.ndarray) else np.frombuffer(leaf, np.uint8)
                blocks.append((name, word, array, array.tobytes()))
            word += 1 + (leaf.ndim if isinstance(leaf, np.ndarray) else 0)
    found = native.call(call.function.name, call.arguments, "scalar")
    results = () if found is None else found if isinstance(found, tuple) else (found,)
    parts = [numbers(entry, word, len(blocks), *call.words[2:])]
    for name, word, array, before in blocks:
        after, is_scratch = array.tobytes(), any(array is each for each in trial.scratch)
        kind = SCRATCH if is_scratch else UNCHANGED if after == before else CHANGED
        parts += text(name), numbers(word, array.itemsize, len(before)), filled(before), numbers(kind)
        parts.append(filled(after) if kind == CHANGED else b"")
    return b"".join([*parts, numbers(len(results), *results)])


def counting_calls(code: str, twinned: list[str]) -> str:
    """Return the kernels with a count at the start of each twinned one and of its plain form."""
    for i, name in enumerate(twinned):
        for j, suffix in enumerate(("", "_plain")):
            head = rf"^(?:KERNEL|ISP_INLINE) \w+ {name}{suffix}\([^;{{]*\{{"
            code, found = re.subn(head, rf"\g<0>\n    isp_calls[{i}][{j}]++;", code, flags=re.MULTILINE)
            assert found == 1, name
    return f"#include <stdint.h>\nextern int64_t isp_calls[][2];\n{code}"


def write(folder: Path, trials: Iterator[Trial]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    entries: dict[str, int] = {}
    with (folder / "trials").open("wb") as file:
        for number, trial in enumerate(trials):
            body = recorded(trial, entries.setdefault(trial.call.function.name, len(entries)))
            about = text(f"trial {number}, of {trial.call.function.__name__} ({trial.about})")
            file.write(text(trial.kernels) + about + numbers(number % 4 == 0, len(body)) + body)
    unit = Unit()
    twinned = [symbol.name for symbol in unit.sources.marked("twinned")]
    listed = ", ".join(f'"{name}"' for name in twinned)
    (folder / "twinned.h").write_text(f"static const char *const TWINNED[] = {{{listed}}};\n")
    (folder / "flags").write_text(" ".join(COMPILER_FLAGS))
    code = entry_table(unit, [unit.sources.symbol(name) for name in entries])
    (folder / "tried.h").write_text(counting_calls(code, twinned), "utf-8")


if __name__ == "__main__":
    if not native.library():
        sys.exit("The C kernels are not built, or are older than their Python. Run pip install -e . again.")
    write(Path(sys.argv[1]), all_trials())
