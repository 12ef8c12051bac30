"""The C backend: one call a frame, no Numba, and never a library that is out of date."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import isp
from isp.awb.estimators import ESTIMATORS
from isp.fixed import native
from tests.backends import needs_c
from tests.photographs import scene, shoot
from tests.raw_files import write_dng
from tests.tunings import ALGORITHMS

pytestmark = needs_c
SPECS = [name + ":r=2,b=1.5" * (name == "manual") for name in ESTIMATORS]
TUNED = isp.Sensor.from_dict(ALGORITHMS)


@pytest.fixture
def native_calls(monkeypatch):
    """The names of the library's functions, as they are called."""
    built, calls = native.library(), []

    def noting(name, function):
        return lambda *arguments: calls.append(name) or function(*arguments)

    lib = SimpleNamespace(isp_run=noting("isp_run", built.lib.isp_run))
    native.instruction_sets(), native.entries()  # these are remembered
    monkeypatch.setattr(native, "library", lambda: SimpleNamespace(ffi=built.ffi, lib=lib))
    monkeypatch.setattr(native, "call", noting("one entry", native.call))
    return calls


@pytest.mark.parametrize(
    "options",
    [*({"awb": spec} for spec in SPECS), {"model": "paper"}, {"staged": True}, {"preview": False}],
    ids=str,
)
def test_a_frame_is_one_native_call(native_calls, options):
    pipeline = isp.Pipeline(backend="c", **options)
    first, second = (shoot(scene(name)[:240, :320], sensor=TUNED) for name in ("trees", "pagoda"))
    pipeline.process(first)  # makes the tables
    for pipeline.is_timed in False, True:
        native_calls.clear()
        pipeline.process(second)
        assert native_calls == ["isp_run"]
    names, ends = zip(*pipeline.chain.ends(), strict=True)
    assert {"gray_world", "sift", "svm", "gains"} <= set(names) and 0 < ends[0] < ends[-1]
    assert list(ends) == sorted(ends)


USES = """
import json, sys
import numpy as np
import isp
from isp.cli import main
from isp.stages.nv12 import to_nv12

class NoNumba:
    def find_spec(self, name, *_):
        assert name != "numba", "Numba is being imported"

sys.meta_path.insert(0, NoNumba())
dump = "packed.raw --size 64x48 --format SRGGB10_CSI2P --black 64 --sensor tuning.json"
for words in "a.dng -o a.png", f"{dump} -o b.png", "a.dng -o c.png --taps taps", "a.dng -o d.png --local":
    assert main(["run", *words.split(), "--backend", "c"]) == 0, words

frames = isp.read("a.dng"), isp.Frame.from_array(np.random.default_rng(0).random((48, 64, 3)))
table = isp.Precision().with_rows(pixel={"bits": 10, "fraction": 10}, word={"overflow": "wrap"})
for options in {}, {"staged": True}, {"model": "paper"}, {"precision": table}, {"awb": lambda *_: (1, 2, 1)}:
    for frame in frames:
        seen = []
        pipeline = isp.Pipeline(backend="c", probe=lambda name, _: seen.append(name), **options)
        result, view = pipeline.process(frame), pipeline.front_end(frame)
        assert "svm" in seen and result.backend == "c"
        gains = pipeline.estimate(view, pipeline.recognise(view)).gains
        pipeline.meter(view), to_nv12(pipeline.render(view, gains))
        pipeline.develop(frame, gains), pipeline.develop(frame, gains, 16)

tuned = isp.read("packed.raw", size="64x48", format="SRGGB10_CSI2P", black=64, sensor="tuning.json")
for spec in json.loads(sys.argv[1]):
    isp.Pipeline(spec, backend="c").process(tuned)
for method in "bilinear", "malvar":
    isp.demosaic(frames[0].pixels, "RGGB", method=method, backend="c")
assert "numba" not in sys.modules
"""


def test_the_c_backend_never_imports_numba(tmp_path):
    write_dng(tmp_path / "a.dng")
    np.random.default_rng(0).integers(30, 200, (48, 80), np.uint8).tofile(tmp_path / "packed.raw")
    (tmp_path / "tuning.json").write_text(json.dumps(ALGORITHMS))
    specs = json.dumps([*SPECS, "gray-edge:n=2,p=5,sigma=2"])
    done = subprocess.run([sys.executable, "-c", USES, specs], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def library_of_a_copy(tmp_path, monkeypatch):
    """Looks for the library as if the sources were those in `tmp_path`."""
    root = Path(isp.__file__).parents[1]
    for package in "isp", "firmware_sim":
        shutil.copytree(root / package, tmp_path / package, ignore=shutil.ignore_patterns("*.so", "*.np*"))
    monkeypatch.setattr(native, "__file__", str(tmp_path / "isp/fixed/native.py"))
    return native.library.__wrapped__


@pytest.mark.parametrize(
    ("file", "is_source"),
    [("stages/gamma.py", True), ("fixed/arithmetic.py", True), ("workspace.py", True), ("errors.py", False)],
    ids=["an entry", "a primitive", "a record", "no kernel's"],
)
def test_a_library_is_not_used_once_a_source_of_it_has_changed(tmp_path, library_of_a_copy, file, is_source):
    assert library_of_a_copy() is native.library()
    with (tmp_path / "isp" / file).open("a") as source:
        source.write("CHANGED = 1\n")
    assert (library_of_a_copy() is None) == is_source
    (tmp_path / "isp" / file).unlink()
    assert (library_of_a_copy() is None) == is_source
