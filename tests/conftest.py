"""Fixtures and settings for all tests."""

import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


def pytest_runtest_logstart() -> None:
    """Spare the garbage collector what outlives a test: walking all modules takes it a fifth of a second."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def coarse_plots():
    """Reports' plots get a ninth of their pixels, which take long to draw and to encode."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("isp.report.page._SHARPNESS", 0.5)
        yield


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of real frames and datasets, which is not in the repository."""
    folder = Path(os.environ.get("ISP_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no data at {folder}; set ISP_DATA")
    return folder
