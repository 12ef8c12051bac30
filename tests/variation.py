"""Cheaper studies of variation, for the tests that read neither their rivals nor their probes."""

import pytest

from isp.studies.variation.rivals import Contest
from isp.studies.variation.tolerances import Tolerances


@pytest.fixture(autouse=True)
def only_the_units(request, monkeypatch):
    if "with_rivals" not in request.fixturenames:
        monkeypatch.setattr(Contest, "winners", lambda _: [])
    if "with_probes" not in request.fixturenames:
        monkeypatch.setattr(Tolerances, "one_at_a_time", lambda _: [])


@pytest.fixture
def with_rivals():
    """Keeps a study's rivals."""


@pytest.fixture
def with_probes():
    """Keeps the probes that rank a study's tolerances."""
