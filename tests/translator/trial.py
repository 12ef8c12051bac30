"""A module of kernels given as text: as Numba runs it, and as the translator's C under the sanitizers."""

import ctypes
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path
from textwrap import dedent
from types import ModuleType
from unittest import mock

import numpy as np
import pytest

import isp
from isp.fixed import jit, native
from isp.fixed.kernels import for_numba
from isp.translator.entries import entry_list, entry_table
from isp.translator.source import Sources
from isp.translator.unit import ENTRIES, Unit

PACKAGE = Path(isp.__file__).parent
HEAD = (  # one line, so that a kernel's own lines are easy to count
    "from typing import NamedTuple; import numpy as np; "
    "from isp.fixed.arithmetic import Number, as16, as32, as64, drop, exp2, flatten, half, like, log2, "
    "lookup, multiply_add, narrow, over, quotient, root, shifted_ratio, times; "
    "from isp.fixed.arrays import Bool_1D, UInt8_1D, Int8_1D, Int16_1D, Int16_2D, Int16_3D, UInt16_1D, "
    "Int32_1D, UInt32_1D, Int64_1D, Int64_2D; "
    "from isp.fixed.formats import Rule; from isp.fixed.kernels import entry, kernel; "
    "from isp.fixed.memory import Record\n"
)
_FLAGS = "-std=c99 -O1 -Wall -Wextra -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"
# Reads an entry's number and the count of its words. Each of those is a number, or the size and the bytes of
# what it points to. Writes the results, and those bytes again.
_MAIN = """
#include <stdio.h>
#include <stdlib.h>
static int64_t next(void) { int64_t word; if (!fread(&word, 8, 1, stdin)) exit(3); return word; }
int main(void)
{
    int64_t words[99], sizes[99], results[8] = {0};
    const int64_t number = next(), count = next();
    for (int i = 0; i < count; i++) {
        words[i] = (sizes[i] = next()) < 0 ? next() : (intptr_t)malloc(sizes[i]);
        if (sizes[i] > 0 && !fread((void *)words[i], sizes[i], 1, stdin)) return 3;
    }
    ENTRIES[number](words, results);
    fwrite(results, 8, 8, stdout);
    for (int i = 0; i < count; i++) if (sizes[i] > 0) fwrite((void *)words[i], sizes[i], 1, stdout);
    return 0;
}
"""


class Trial:
    """`text` becomes isp/trial.py under `folder`, with its first line as line 2."""

    def __init__(self, folder, text):
        self.folder, self.path = folder, folder / "isp/trial.py"
        (folder / "isp/fixed").mkdir(parents=True)
        for name in "arithmetic", "arrays", "formats":
            shutil.copy(PACKAGE / f"fixed/{name}.py", folder / "isp/fixed")
        (folder / "twins.h").touch()  # the package's own need its kernels
        self.write(text)
        self.module = ModuleType("isp.trial")
        self._program = cache(self._build)

    def write(self, text):
        self.path.write_text(HEAD + dedent(text).lstrip("\n"), "utf-8")

    def translate(self):
        unit = Unit(Sources(self.folder))
        entries = unit.sources.marked(*ENTRIES)
        text = entry_table(unit, entries)
        self.results = {line.split(" ")[0]: line.split(" ")[2] for line in entry_list(unit, entries)}
        return text

    def load(self):
        if not hasattr(self.module, "np"):
            exec(compile(self.path.read_text("utf-8"), str(self.path), "exec"), vars(self.module))
        return self.module

    def on_numba(self, name, *arguments):
        """Return the result, and change the arguments in place."""
        with mock.patch.object(jit, "_cache_folder", return_value=None):
            return getattr(self.load(), name).compiled(*for_numba(arguments))

    def in_c(self, name, *arguments, flags=""):
        """As `on_numba`."""
        program, leaves, words, blocks = self._program(flags), [], [], []
        native.flatten(arguments, leaves)
        for leaf in leaves:
            if isinstance(leaf, np.ndarray | ctypes.Structure):
                blocks.append(block := np.frombuffer(leaf, np.uint8))
                words.append(_bytes(len(block)) + block.tobytes())
            numbers = leaf.shape if isinstance(leaf, np.ndarray) else [leaf] * np.isscalar(leaf)
            words += [_bytes(-1, number) for number in numbers]
        given = b"".join([_bytes(list(self.results).index(f"isp.trial.{name}"), len(words)), *words])
        environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
        done = subprocess.run([program], input=given, capture_output=True, env=environment)
        assert done.returncode == 0, done.stderr.decode()
        results, *changed = np.split(np.frombuffer(done.stdout, "u1"), np.cumsum([64, *map(len, blocks)]))
        for block, new in zip(blocks, changed, strict=False):
            block[:] = new
        found = results.view(np.int64)[: len(self.results[f"isp.trial.{name}"])].tolist()
        return tuple(found) if len(found) > 1 else found[0] if found else None

    def _build(self, flags):
        if not shutil.which("gcc"):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("no gcc")
        source, program = self.folder / "trial.c", self.folder / f"trial{len(flags)}"
        source.write_text(self.translate() + _MAIN, "utf-8")
        command = ["gcc", *f"{_FLAGS} {flags}".split(), f"-I{PACKAGE / 'native'}", source, "-o", program]
        done = subprocess.run([*command, "-lm"], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return program


def _bytes(*numbers):
    return np.array(numbers, np.int64).tobytes()
