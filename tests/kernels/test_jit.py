"""The disk cache, tried in new processes on a package with two tiny kernels."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from isp.kernels import jit

KERNELS = Path(jit.__file__).parent
INNER = "from isp.kernels.jit import kernel\n@kernel\ndef inner(x):\n    return x + {}\n"
OUTER = (
    "from isp.kernels.inner import inner\nfrom isp.kernels.jit import kernel\n"
    "@kernel\ndef outer(x):\n    return 2 * inner(x)\n"
)
PROGRAM = "from isp.kernels.outer import outer; print(outer(10), sum(outer.stats.cache_hits.values()))"


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "isp" / "kernels"
    folder.mkdir(parents=True)
    shutil.copy(jit.__file__, folder)
    for name, text in {"../__init__": "", "__init__": "", "inner": INNER.format(1), "outer": OUTER}.items():
        (folder / f"{name}.py").write_text(text)
    return tmp_path


def result_and_hits(package, home):
    inherited = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    command = [sys.executable, "-B", "-c", PROGRAM]
    output = subprocess.check_output(command, cwd=package, env=inherited | {"HOME": str(home)}, text=True)
    return tuple(map(int, output.split()))


def test_the_cache_is_used_until_an_imported_kernel_changes(package):
    assert result_and_hits(package, package) == (22, 0)
    assert result_and_hits(package, package) == (22, 1)
    (package / "isp/kernels/inner.py").write_text(INNER.format(5))
    assert result_and_hits(package, package) == (30, 0)


def test_kernels_run_with_nothing_writable(package):
    # Files where the folders would be, since permissions do not stop root.
    for blocked in ("home", "isp/kernels/__pycache__"):
        (package / blocked).touch()
    assert result_and_hits(package, package / "home") == (22, 0)
    assert not list(package.rglob("*.nb?"))


def test_kernels_import_each_other_only_in_the_form_that_the_cache_follows():
    unseen = re.compile(r"^\s*(from isp\.kernels import|from \.|import isp)", re.MULTILINE)
    assert [path.name for path in KERNELS.glob("*.py") if unseen.search(path.read_text("utf-8"))] == []
