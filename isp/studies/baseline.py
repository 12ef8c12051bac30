"""Holding a profile against an earlier one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from isp.errors import IspError, blame, in_range
from isp.io.documents import parse_json, require_version
from isp.io.files import PathLike, read_limited
from isp.io.spelling import printable
from isp.studies.profiling import FORMAT_VERSION

COUNTS_VERSION = 1  # of the output of `isp profile --cpu`
TOLERANCE = 0.2
FLOOR_MS = 0.01  # a stage of a few microseconds doubles when the cache is cold
MAX_FILE_BYTES = 1 << 24
_LONGEST_MS = 1e12
_BOARD = ("board", "cpu", "architecture")

# Each stage's median and spread; if counted, its longest estimate and 0.
Medians = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Baseline:
    """The output of `isp profile --json`."""

    path: Path
    board: dict[str, Any]
    runs: list[tuple[dict[str, Any], Medians]]  # with the mode of each
    fingerprints: dict[str, Any] = field(default_factory=dict)  # none in profiles of release 0.1.0
    instructions: dict[str, int] = field(default_factory=dict)  # by stage, in a profile taken with --cpu

    @staticmethod
    def load(path: PathLike) -> "Baseline":
        """Read the output of `isp profile --json`."""
        advice = "Give the output of isp profile --json."
        with blame(path):
            document = parse_json(read_limited(path, MAX_FILE_BYTES), advice)
            try:
                require_version(document["version"], COUNTS_VERSION if "cpu" in document else FORMAT_VERSION)
                runs = [({**run["mode"]}, _medians(run)) for run in _runs(document)]
                fingerprints = dict(document.get("fingerprints", {}))
                return Baseline(Path(path), _board(document), runs, fingerprints, _instructions(document))
            except (ValueError, KeyError, TypeError, OverflowError):
                raise IspError(f"not a profile. {advice}") from None

    @property
    def is_worst_case(self) -> bool:
        """The `worst_case` of `isp.profile` that gives a profile to compare with this one."""
        return bool(self.runs[0][0].get("worst_case"))

    def slowdowns(self, profile: Mapping[str, Any], tolerance: float = TOLERANCE) -> list[str]:
        """A line for each stage of `Profile.as_dict()` that has slowed beyond noise.

        Its median may grow by the share `tolerance`, plus the mean of the two runs' interquartile ranges,
        plus `FLOOR_MS`. A count of instructions has no noise, and may grow by that share alone. A baseline
        from another board or mode is refused.
        """
        if not 0 <= tolerance < math.inf:
            raise IspError(f"a tolerance of {tolerance:g}. Give a share of 0 or more, such as {TOLERANCE}.")
        self._require_same("board", self.board, _board(profile))
        if "cpu" in profile:
            self._require_same("mode", self.runs[0][0], profile["mode"])
            return [
                f"{stage} grew from {was:,} to {count:,} instructions on {profile['name']}; "
                f"the limit is {int(was * (1 + tolerance)):,}."
                for stage, count in _instructions(profile).items()
                if count > (was := self.instructions.get(stage, math.inf)) * (1 + tolerance)
            ]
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
    return [profile] if "cpu" in profile else [profile, *profile["runs"][1:]]


def _board(profile: Mapping[str, Any]) -> dict[str, Any]:
    if "cpu" in profile:
        return {"cpu": f"an emulated {profile['cpu']}"}
    return {key: profile["machine"][key] for key in _BOARD}


def _instructions(profile: Mapping[str, Any]) -> dict[str, int]:
    stages = (*profile["stages"], profile["total"]) if "cpu" in profile else ()
    counts = {str(stage["name"]): stage["instructions"] for stage in stages}
    if not all(type(count) is int and 0 <= count < 1 << 63 for count in counts.values()):
        raise ValueError("not a count")
    return counts


def _medians(run: Mapping[str, Any]) -> Medians:
    stages = (*run["stages"], run["total"])
    medians = {
        stage["name"]: (stage["estimated_max_ms"], 0) if "cpu" in run else (stage["p50_ms"], stage["iqr_ms"])
        for stage in stages
    }
    if not all(in_range(time, 0, _LONGEST_MS) for times in medians.values() for time in times):
        raise ValueError("not a time")
    # A stage of another name has no limit, so a damaged name would let any slowdown pass.
    if not (1 < len(medians) == len(stages) and "total" in medians and all(map(str.isprintable, medians))):
        raise ValueError("not a list of stages")
    return medians


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    changed = (key for key in {**new, **old} if old.get(key) != new.get(key))
    return [f"{printable(key)} was {old.get(key)!r}, is {new.get(key)!r}" for key in changed]
