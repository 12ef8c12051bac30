"""The disk cache, tried in new processes on a package with two tiny kernels."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from isp.fixed import jit

ROOT = Path(jit.__file__).parents[2]
INNER = "from isp.fixed.kernels import kernel\n@kernel\ndef inner(x):\n    return x + {}\n"
OUTER = (
    "from isp.fixed.inner import inner\nfrom isp.fixed.kernels import kernel\n"
    "@kernel\ndef outer(x):\n    return 2 * inner(x)\n"
)
PROGRAM = "from isp.fixed.outer import outer; print(outer(10), sum(outer.compiled.stats.cache_hits.values()))"

# Imported anew, the kernel has only the disk to go by.
TWICE = f"{PROGRAM}; import sys; del sys.modules['isp.fixed.outer']; {PROGRAM}"


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "isp" / "fixed"
    folder.mkdir(parents=True)
    for name in "arithmetic", "intrinsics", "jit", "kernels":
        shutil.copy(ROOT / f"isp/fixed/{name}.py", folder)
    (folder / "native.py").write_text("def call(*_):\n    return NotImplemented\n")
    for name, text in {"../__init__": "", "__init__": "", "inner": INNER.format(1), "outer": OUTER}.items():
        (folder / f"{name}.py").write_text(text)
    return tmp_path


def result_and_hits(package, home, program=PROGRAM):
    inherited = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    command = [sys.executable, "-B", "-c", program]
    output = subprocess.check_output(command, cwd=package, env=inherited | {"HOME": str(home)}, text=True)
    return tuple(map(int, output.split()))


def test_the_cache_is_used_until_an_imported_kernel_changes(package):
    assert result_and_hits(package, package) == (22, 0)
    assert result_and_hits(package, package) == (22, 1)
    (package / "isp/fixed/inner.py").write_text(INNER.format(5))
    assert result_and_hits(package, package) == (30, 0)


def test_kernels_run_with_nothing_writable(package):
    # Files where the folders would be, since permissions do not stop root.
    for blocked in ("home", "isp/fixed/__pycache__"):
        (package / blocked).touch()
    assert result_and_hits(package, package / "home") == (22, 0)
    assert not list(package.rglob("*.nb?"))


DAMAGING = f"""
import pathlib, random, sys

def zero_the_machine_code(data):  # as a power cut leaves a block that was never written; it still unpickles
    start = data.find(b"\\x7fELF") + 64
    return data[:start] + bytes(256) + data[start + 256 :]

{PROGRAM}
for suffix, damage in (
    ("nbc", zero_the_machine_code),
    ("nbi", lambda data: b""),
    ("nbi", lambda data: data[: len(data) // 2]),
    ("nb?", lambda data: random.Random(0).randbytes(len(data))),
):
    for path in pathlib.Path().rglob("*." + suffix):
        path.write_bytes(damage(path.read_bytes()))
    del sys.modules["isp.fixed.outer"]
    {TWICE}
"""


def test_a_damaged_cache_is_compiled_afresh_and_mended(package):
    assert result_and_hits(package, package, DAMAGING) == (22, 0) + (22, 0, 22, 1) * 4


def test_an_entry_of_another_signature_is_not_run(package):
    result_and_hits(package, package, "from isp.fixed.outer import outer; outer(1), outer(0.5)")
    whole, fractional = sorted(package.rglob("outer*.nbc"))
    fractional.write_bytes(whole.read_bytes())
    assert result_and_hits(package, package, PROGRAM.replace("outer(10)", "int(outer(0.5))")) == (3, 0)


@pytest.mark.parametrize(
    "mishap",
    [
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))",
        "import shutil; shutil.rmtree('.cache'); open('.cache', 'w').close()",
    ],
    ids=["full", "gone"],
)
def test_kernels_run_when_the_cache_stops_taking_files(package, mishap):
    program = PROGRAM.replace("; ", f"; outer.compiled; {mishap}; ")
    assert result_and_hits(package, package, program) == (22, 0)


def test_kernels_import_each_other_only_in_the_form_that_the_cache_follows():
    unseen = re.compile(r"^(from isp import|from \.|\s*import isp)", re.MULTILINE)
    sources = {path.name: path.read_text("utf-8") for path in ROOT.glob("[if]*/**/*.py")}
    with_kernels = {
        name: text for name, text in sources.items() if re.search("^@(kernel|entry|twinned)$", text, re.M)
    }
    assert len(with_kernels) > 20
    assert [name for name, text in with_kernels.items() if unseen.search(text)] == []


def test_floats_are_the_same_when_compiled_and_when_loaded(tmp_path):
    """Gray-world's sums are in a kernel that it calls, and the order of a float sum is the compiler's."""
    program = (
        "import isp, numpy; from tests.definitions import view_of;"
        "planes = numpy.random.default_rng(0).random((3, 240, 320));"
        "print(view_of(planes, isp.Precision.load('float')).grey.means.tolist())"
    )
    where = {"cwd": Path(__file__).parents[2], "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}}
    first, second = (subprocess.check_output([sys.executable, "-c", program], **where) for _ in "ab")
    assert first == second
