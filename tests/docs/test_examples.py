"""Every example of the manual runs. A page has a folder and Python variables of its own."""

import inspect
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from functools import wraps
from pathlib import Path

import pytest

import firmware_sim
import hil_tests
import isp
from hil_tests.limits import load_limits
from isp.calibration.chart_finder import as_corners, read_chart
from isp.cli import main
from isp.studies.calibration import measurements
from tests.charts import CORNERS, needs_finder
from tests.docs import stand_ins
from tests.docs.pages import MANUAL, ROOT, blocks

# Lines that install, or that run these tests. Any other line is run.
PASSED_OVER = re.compile(r"(sudo|pip|make (demo|test)|python3 -m venv|\. \S+/activate)( |$)")

ALONE = {"jobs": 1, "cluster": None}
# What the calls get in place of an example's arguments, whether from Python or from their command.
SMALL = {
    "train": {"words": 8, "colour_words": 8, "grid_step": 40, "augment": False, "jobs": 1},
    "compare": {"words": 8, "grid_step": 40, "jobs": 1, "cache": False},
    "evaluate": ALONE,
    "vary": ALONE,
    "sweep": {"frames": 2, "step": 6, "signals": ["linear", "gain"], **ALONE},
    "profile": {"frames": 3, "fps": 0.01},
    "simulate": {"frames": 4},
    "live": {"frames": 2, "host": "127.0.0.1", "port": 0},
}

# A block that shows a file is saved under the name of the first reader that takes it.
READERS = {
    "narrow.toml": isp.Precision.load,
    "board.toml": firmware_sim.load_target,
    "tolerances.toml": isp.Tolerances.load,
    "limits.toml": load_limits,
    "camera.json": isp.Sensor.load,
}


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    """Copies the stand-ins that a text names into the current folder, unless an example has made them."""
    store = tmp_path_factory.mktemp("stand-ins")

    def copy(text):
        for name in sorted(stand_ins.MAKERS.keys() & re.findall(r"[\w.-]+", text)):
            if not Path(name).exists():
                if not (store / name).exists():
                    stand_ins.MAKERS[name](store / name)
                (shutil.copytree if (store / name).is_dir() else shutil.copy)(store / name, name)

    return copy


@pytest.fixture(autouse=True)
def small_work(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    for name, changes in SMALL.items():
        package = isp if name in isp.__all__ else firmware_sim
        call = getattr(package, name)
        for home in (package, sys.modules[call.__module__]):
            monkeypatch.setattr(home, name, with_arguments(call, changes))
    monkeypatch.setattr("isp.training.network.ITERATIONS", 20)
    monkeypatch.setattr("isp.training.illuminant.ROUNDS", 1)
    monkeypatch.setattr("firmware_sim.loop.simulation._SETTLING_FRAMES", 4)
    monkeypatch.setattr("isp.studies.comparison.FEATURES", ("sift", "colour"))
    monkeypatch.setattr("isp.studies.sweep.built_in.FEWEST_FRAMES", 2)
    monkeypatch.setattr("isp.studies.variation.UNITS", 3)
    monkeypatch.setattr("isp.studies.variation.SCENES", 1)
    if needs_finder.args[0]:  # this OpenCV cannot find a chart
        monkeypatch.setattr(
            measurements, "read_chart", lambda image, *_: read_chart(image, as_corners(CORNERS))
        )


def with_arguments(call, changes):
    @wraps(call)
    def changed(*arguments, **keywords):
        bound = inspect.signature(call).bind(*arguments, **keywords)
        bound.arguments.update(changes)
        return call(*bound.args, **bound.kwargs)

    return changed


def without_hardware(text):
    return re.sub(r"""(?<=[ "'])pi(?::\d+)?(?:[:,](\S+))?(?=[ "']|$)""", r"fake:paced=no,\1", text)


def run_line(line):
    """The exit code."""
    match shlex.split(without_hardware(line), comments=True):
        case []:
            return 0
        case ["isp", *words, ">", file]:
            with open(file, "w", encoding="utf-8") as output, redirect_stdout(output):
                return run_isp(words)
        case ["isp", *words]:
            return run_isp(words)
        case ["python", "-m", "hil_tests", *words]:
            return run_rig(words)
        case ["make", *words]:
            return subprocess.run(["make", *words, "CFLAGS=-O0"]).returncode
    pytest.fail(f"there is no way to run {line!r}")


def run_isp(words):
    return main([*words, *["--tolerance", "1000"] * ("--baseline" in words)])


def run_rig(words):
    """Two of the checks."""
    camera = words[words.index("--camera") + 1] if "--camera" in words else "fake:"
    limits = ROOT / "tests/hil/quick.toml"
    before = [str(Path(hil_tests.__file__).parent), "-p", "no:cacheprovider", "-k", "black_level or format"]
    return pytest.main([*before, *words, f"--limits={limits}", f"--camera={camera}"])


def save_file(block, place):
    refusals = []
    for name, read in READERS.items():
        if name.endswith(block.language):
            (shown := Path(f"shown.{block.language}")).write_text(block.text, "utf-8")
            try:
                read(shown)
            except isp.IspError as error:
                refusals.append(f"as {name}: {error}")
            else:
                return shown.replace(name)
    pytest.fail("\n".join([f"{place}: no reader takes it", *refusals]))


@pytest.mark.parametrize("page", [page for page in MANUAL if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, stock):
    variables = {"isp": isp}
    for block in blocks(page):  # Files come first: a page may show one below the command that reads it.
        if block.language in ("toml", "json"):
            stock(block.text)
            save_file(block, f"{page.name}:{block.line}")
        elif block.language == "python" and (script := re.match(r"# (\w+\.py)\n", block.text)):
            Path(script[1]).write_text(block.text, "utf-8")
    for block in blocks(page):
        if block.language == "python":
            stock(" ".join(re.findall(r'"(.*?)"', block.text)))
            exec(compile("\n" * (block.line - 1) + without_hardware(block.text), page, "exec"), variables)
        elif block.language in ("sh", "bash"):
            for line in map(str.strip, block.text.replace("\\\n", " ").splitlines()):
                if not PASSED_OVER.match(line):
                    stock(re.sub(r"(-o|>) \S+|--[\w-]+|#.*", "", line))
                    assert run_line(line) == 0, f"{page.name}: {line}"
