"""Every name in the docs of release 0.1.0 still imports from its own module, and is still documented."""

import re
from importlib import import_module

import pytest

from tests.docs.pages import ROOT

# Packages gather these from the modules that define them.
EXPORTED = {
    "isp": "Camera Frame IspError Model Pipeline Precision Recording Result Sensor Tolerances calibrate "
    "chi2_distances compare correct_locally demo demosaic evaluate info label live profile read record run "
    "sweep train train_awb vary",
    "firmware_sim": "Control FrameLoop FrameRecord Target check_dumps export load_target simulate",
}
DEFINED = {
    "firmware_sim.live.session": "LiveSession",
    "isp.metrics": "angular_error reproduction_error error_statistics true_positives_at",
    "isp.report.calibration": "write_report",
    "isp.report.comparison": "write_report",
    "isp.report.csv_file": "stream_csv write_csv",
    "isp.report.evaluation": "write_report",
    "isp.report.frames": "write_report",
    "isp.report.labels": "write_report",
    "isp.report.profile": "write_report",
    "isp.report.simulation": "write_report",
    "isp.report.sweep": "write_report",
    "isp.report.trace": "write_trace",
    "isp.report.variation": "write_report",
    "isp.shading": "Window",
    "isp.sources.dataset": "Dataset",
    "isp.sources.drops": "DropCounter",
    "isp.sources.inputs": "expand",
    "isp.sources.readout": "Readout",
    "isp.sources.recording": "RecordingWriter",
    "isp.sources.scenes": "Scene",
    "isp.sources.spectra": "read_sensitivities",
    "isp.sources.virtual": "VirtualSensor",
    "isp.stages.unpack": "samples_of",
    "isp.studies.baseline": "Baseline",
    "isp.studies.batch": "Batch",
}


def pairs(names):
    return [(module, name) for module in names for name in names[module].split()]


@pytest.mark.parametrize("package, name", pairs(EXPORTED))
def test_a_package_exports_it(package, name):
    assert callable(getattr(import_module(package), name))


@pytest.mark.parametrize("module, name", pairs(DEFINED))
def test_a_module_defines_it(module, name):
    assert getattr(import_module(module), name).__module__ == module


def test_the_manual_still_names_it():
    manual = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    named = (
        rf"{module}(\.| import [\w, ]*){name}\b" for module, name in pairs(DEFINED) if name != "write_report"
    )
    assert [pattern for pattern in named if not re.search(pattern, manual)] == []


@pytest.mark.parametrize(
    "owner, name", [("Frame", "from_array"), ("Model", "load"), ("Recording", "open"), ("Sensor", "load")]
)
def test_a_class_has_it(owner, name):
    assert callable(getattr(getattr(import_module("isp"), owner), name))
