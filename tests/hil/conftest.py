"""Running the rig checks in this process, in an empty folder."""

from functools import lru_cache
from pathlib import Path

import pytest

import hil_tests
from isp.sources.camera.fake import _Exposure
from tests.hil.runs import QUICK, Ran, verdicts_in

# Each costs time at every start of pytest.
UNUSED_PLUGINS = [
    *(
        "cacheprovider",
        "debugging",
        "doctest",
        "faulthandler",
        "legacypath",
        "logging",
        "pastebin",
        "recwarn",
    ),
    *("setuponly", "setupplan", "subtests", "threadexception", "tmpdir", "unittest", "unraisableexception"),
]


@pytest.fixture(scope="module")
def kept_mosaics():
    """Most runs take the same few exposures, so each is made once."""
    return lru_cache(128)(_Exposure.mosaic)


@pytest.fixture
def suite(tmp_path, monkeypatch, capsys, kept_mosaics):
    monkeypatch.setattr(_Exposure, "mosaic", kept_mosaics)
    monkeypatch.setattr("isp.sources.camera.capture.MAIN_SIZE", (80, 60))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(camera, checks="", *options, limits=QUICK):
        folder = str(Path(hil_tests.__file__).parent)
        words = [f"--camera={camera}", f"--limits={limits}", "-k", checks]
        code = pytest.main([folder, *words, *(f"-pno:{name}" for name in UNUSED_PLUGINS), *options])
        return Ran(code, verdicts_in(Path("hil-results/junit.xml")), capsys.readouterr().err.strip())

    return run
