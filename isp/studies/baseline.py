"""Holding a profile against an earlier one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from isp.errors import IspError, blame
from isp.io.documents import parse_json, require_version
from isp.io.files import PathLike, read_limited
from isp.studies.profiling import FORMAT_VERSION

TOLERANCE = 0.2
FLOOR_MS = 0.01  # a stage of a few microseconds doubles when the cache is cold
MAX_FILE_BYTES = 1 << 24
_BOARD = ("board", "cpu", "architecture")

Medians = dict[str, tuple[float, float]]  # each stage's median and spread


@dataclass(frozen=True)
class Baseline:
    """The output of `isp profile --json`."""

    path: Path
    board: dict[str, Any]
    runs: list[tuple[dict[str, Any], Medians]]  # with the mode of each
    fingerprints: dict[str, Any] = field(default_factory=dict)  # none in profiles of release 0.1.0

    @staticmethod
    def load(path: PathLike) -> "Baseline":
        """Read the output of `isp profile --json`."""
        advice = "Give the output of isp profile --json."
        with blame(path):
            document = parse_json(read_limited(path, MAX_FILE_BYTES), advice)
            try:
                require_version(document["version"], FORMAT_VERSION)
                runs = [(dict(run["mode"]), _medians(run)) for run in _runs(document)]
                return Baseline(Path(path), _board(document), runs, dict(document.get("fingerprints", {})))
            except (ValueError, KeyError, TypeError, OverflowError):
                raise IspError(f"not a profile. {advice}") from None

    def slowdowns(self, profile: Mapping[str, Any], tolerance: float = TOLERANCE) -> list[str]:
        """A line for each stage of `Profile.as_dict()` that has slowed beyond noise.

        Its median may grow by the share `tolerance`, plus the mean of the two runs' interquartile ranges,
        plus `FLOOR_MS`. A baseline from another board or mode is refused.
        """
        if not 0 <= tolerance < math.inf:
            raise IspError(f"a tolerance of {tolerance:g}. Give a share of 0 or more, such as {TOLERANCE}.")
        self._require_same("board", self.board, _board(profile))
        lines = []
        for run in _runs(profile):
            mode, earlier = min(self.runs, key=lambda old: len(_differences(old[0], run["mode"])))
            self._require_same("mode", mode, run["mode"])
            for stage, (median, spread) in _medians(run).items():
                was, old_spread = earlier.get(stage, (math.inf, 0))
                if median > (limit := was * (1 + tolerance) + (spread + old_spread) / 2 + FLOOR_MS):
                    lines.append(
                        f"{stage} slowed from {was:.3f} to {median:.3f} ms on {run['name']}; "
                        f"the limit is {limit:.3f} ms."
                    )
        return lines

    def _require_same(self, what: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
        if differences := _differences(old, new):
            raise IspError(
                f"{self.path}: a baseline from another {what} ({'; '.join(differences)}). "
                "Take a new one here, with the same options."
            )


def _runs(profile: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [profile, *profile["runs"][1:]]


def _board(profile: Mapping[str, Any]) -> dict[str, Any]:
    return {key: profile["machine"][key] for key in _BOARD}


def _medians(run: Mapping[str, Any]) -> Medians:
    stages = (*run["stages"], run["total"])
    medians = {str(stage["name"]): (float(stage["p50_ms"]), float(stage["iqr_ms"])) for stage in stages}
    if not all(0 <= time < math.inf for times in medians.values() for time in times):
        raise ValueError("not a time")
    if len(medians) < len(stages) or not all(name.isprintable() for name in medians):
        raise ValueError("not a list of stages")
    return medians


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    changed = (key for key in {**new, **old} if old.get(key) != new.get(key))
    return [f"{key} was {old.get(key)!r}, is {new.get(key)!r}" for key in changed]
