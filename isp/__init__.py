"""A fixed-point model of a phone camera's viewfinder pipeline."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Exported lazily: importing Numba alone takes longer than `isp --help` may.
_HOMES = {
    "IspError": "isp.errors",
    "Frame": "isp.frame",
    "Sensor": "isp.sensor.description",
    "Model": "isp.model",
    "Precision": "isp.precision",
    "Pipeline": "isp.pipeline",
    "Result": "isp.result",
    "read": "isp.sources",
    "Camera": "isp.sources.camera",
    "Recording": "isp.sources.recording",
    "record": "isp.sources.recorder",
    "live": "firmware_sim.live.run",
    "demosaic": "isp.stages.demosaic",
    "chi2_distances": "isp.recognition.chi2",
    "train": "isp.training.trainer",
    "train_awb": "isp.training.illuminant",
    "run": "isp.studies.batch",
    "evaluate": "isp.studies.evaluation",
    "correct_locally": "isp.studies.batch.local_correction",
    "compare": "isp.studies.comparison",
    "profile": "isp.studies.profiling",
    "sweep": "isp.studies.sweep",
    "vary": "isp.studies.variation",
    "Tolerances": "isp.studies.variation.tolerances",
    "calibrate": "isp.studies.calibration",
    "label": "isp.studies.labelling",
    "demo": "isp.studies.demonstration",
    "info": "isp.studies.profiling.machine",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'isp' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
