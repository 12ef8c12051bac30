"""A target as a TOML file."""

from collections import Counter
from dataclasses import fields
from pathlib import Path
from typing import Any

from firmware_sim.loop.profile_mode import ProfileMode
from firmware_sim.loop.target import Control, Target
from isp.errors import IspError, blame, require_range
from isp.io.files import PathLike
from isp.io.settings_file import read_toml
from isp.io.spelling import plain_keys
from isp.studies.baseline import Baseline, Medians

FORMAT_VERSION = 1
_KEYS = [
    *(field.name for field in fields(Target) if field.name not in ("name", "profile_mode")),
    "profile_scale",
]
_FRONT_END = ("offset", "demosaic", "downscale")  # a profile taken with --staged has these apart


def load_target(source: Target | PathLike | None) -> Target:
    """Costs in the file replace those of its `profile`, whose path is relative to the file."""
    if source is None or isinstance(source, Target):
        return source or Target()
    document = read_toml(source, "a target", FORMAT_VERSION)
    with blame(source):
        if not document:
            raise IspError("it sets nothing. Give fps, memory_kib or [costs_ms], or leave --target out.")
        settings = _known(document, _KEYS, "the file")
        control = _known(settings.pop("control", {}), [f.name for f in fields(Control)], "[control]")
        costs = _table(settings.pop("costs_ms", {}), "[costs_ms]")
        if "profile_scale" in settings and "profile" not in settings:
            raise IspError("profile_scale has no effect without a profile. Remove it, or scale [costs_ms].")
        scale = settings.pop("profile_scale", 1)
        if "profile" in settings:
            if not (isinstance(settings["profile"], str) and settings["profile"].isprintable()):
                raise IspError(f"profile = {settings['profile']!r}. Give a file's name in single quotes.")
            require_range("profile_scale", scale, 0, 1e6)
            settings["profile"] = profile = Path(source).parent / settings["profile"].replace("\\", "/")
            measured = Baseline.load(profile)
            mode, medians = measured.runs[0]
            settings["profile_mode"] = ProfileMode(profile, mode, measured.fingerprints)
            costs = plain_keys(_measured_costs(medians, scale)) | costs
        return Target(**settings, costs_ms=costs, control=Control(**control), name=str(source))


def _table(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise IspError(f"{place} is {value!r}. Make it a table.")
    return value


def _known(value: Any, keys: list[str], place: str) -> dict[str, Any]:
    table = _table(value, place)
    if unknown := [key for key in table if key not in keys]:
        raise IspError(f"{place} has the unknown key {unknown[0]!r}. Use {', '.join(keys)}.")
    return table


def _measured_costs(medians: Medians, scale: float) -> dict[str, float]:
    """Scaled costs by stage. A stage that ran in under half of its frames has none."""
    costs: Any = Counter()
    for stage, (median, _) in medians.items():
        if stage != "total" and median:
            costs["front_end" if stage in _FRONT_END else stage] += median * scale
    return dict(costs)
