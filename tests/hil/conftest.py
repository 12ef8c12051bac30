"""Running the rig checks in this process, in an empty folder."""

from pathlib import Path

import pytest

import hil_tests
from tests.hil.runs import QUICK, Ran, verdicts_in


@pytest.fixture
def suite(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(camera, checks="", *options, limits=QUICK):
        folder = str(Path(hil_tests.__file__).parent)
        words = [f"--camera={camera}", f"--limits={limits}", "-k", checks, "-p", "no:cacheprovider"]
        code = pytest.main([folder, *words, *options])
        return Ran(code, verdicts_in(Path("hil-results/junit.xml")), capsys.readouterr().err.strip())

    return run
