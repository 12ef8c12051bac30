"""Holding an evaluation against an earlier one, which may be of another estimator or model."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from isp.errors import IspError, blame, in_range, require_range
from isp.io.documents import parse_json, require_version
from isp.io.files import PathLike, read_limited

FORMAT_VERSION = 1
TOLERANCE = 0.1  # degrees
MAX_FILE_BYTES = 1 << 26
_ROUNDING = 1e-9  # degrees

# A file, its measured light, and which such row it is. Two datasets may name their files alike.
FrameKey = tuple[str, tuple[float, ...], int]


class WorseFrame(NamedTuple):
    file: str
    was: float
    now: float


@dataclass(frozen=True)
class Change:
    """One estimator on one dataset, against the baseline. Errors are degrees, after the refinement."""

    dataset: str
    awb: str
    baseline_awb: str
    frames: int  # that both have
    was: float  # the mean error
    now: float
    tolerance: float
    worse: list[WorseFrame]  # by more than the tolerance, the worst first

    @property
    def has_fallen(self) -> bool:
        return self.now > self.was + self.tolerance + _ROUNDING

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"has_fallen": self.has_fallen, "worse": [each._asdict() for each in self.worse]}


@dataclass(frozen=True)
class _Scores:
    """One entry of an evaluation's `datasets`."""

    name: str
    count: int  # of the frames with a measured light
    means: dict[str, float]  # by estimator
    errors: dict[FrameKey, dict[str, float]]  # empty in the output of release 0.1.0

    @staticmethod
    def of(entry: Mapping[str, Any]) -> "_Scores":
        overall = [each for each in entry["errors"] if each["group"] == "all"]
        means = {str(each["awb"]): _degrees(each["after"]["mean"]) for each in overall}
        errors, seen = {}, Counter[tuple]()
        for frame in entry.get("frame_errors", ()):
            file, light = str(frame["file"]), tuple(round(float(value), 6) for value in frame["light"])
            seen[file, light] += 1
            errors[file, light, seen[file, light]] = {awb: _degrees(frame["error"][awb]) for awb in means}
        return _Scores(str(entry["dataset"]), int(overall[0]["frames"]) if overall else 0, means, errors)

    def shared_with(self, now: "_Scores") -> int:
        """Count the frames that both have. Without a list of them, the name and the count must agree."""
        if self.errors:
            return len(self.errors.keys() & now.errors.keys())
        return self.count if (Path(self.name).name, self.count) == (Path(now.name).name, now.count) else 0


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]
    warnings: list[str]


@dataclass(frozen=True)
class AccuracyBaseline:
    """The output of `isp evaluate --json`, and the degrees by which a mean error may exceed its own."""

    path: Path
    datasets: list[_Scores]
    tolerance: float

    @staticmethod
    def load(path: PathLike, tolerance: float = TOLERANCE) -> "AccuracyBaseline":
        """Read the output of `isp evaluate --json`."""
        require_range("tolerance", tolerance, 0, 10**6)
        advice = "Give the output of isp evaluate --json."
        with blame(path):
            document = parse_json(read_limited(path, MAX_FILE_BYTES), advice)
            try:
                require_version(document.get("version", 1), FORMAT_VERSION)
                datasets = _measured(document)
            except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
                raise IspError(f"not an evaluation. {advice}") from None
            if not datasets:
                raise IspError(
                    "it has no frame with a measured light. Add the columns r, g and b, and take it anew."
                )
        return AccuracyBaseline(Path(path), datasets, tolerance)

    def compare(self, evaluation: Mapping[str, Any]) -> Comparison:
        """Compare each dataset and estimator of `Evaluation.as_dict()`, on the frames that both have.

        An estimator is held against the same one where the baseline has it, and otherwise against its first.
        """
        if not (datasets := _measured(evaluation)):
            raise IspError(f"{self.path}: no frame with a measured light was scored. Give its datasets.")
        changes, warnings, unused = list[Change](), [], {old.name for old in self.datasets}
        for now in datasets:
            old = max(self.datasets, key=lambda each: (each.shared_with(now), each.name == now.name))
            if not (shared := old.shared_with(now)):
                raise IspError(
                    f"{self.path}: a baseline of other frames than those of {now.name}. "
                    "Take a new one, of that dataset and split."
                )
            if not old.errors:
                warnings.append(f"{self.path} lists no frames, so none can be named. Take a new baseline.")
            if shared < max(old.count, now.count):
                warnings.append(
                    f"{now.name} has {now.count} frames and the baseline {old.count}. "
                    f"The {shared} that both have are compared."
                )
            unused.discard(old.name)
            changes += [self._change(old, now, awb) for awb in now.means]
        warnings += [f"{self.path} also has {name}, which was not scored now." for name in sorted(unused)]
        return Comparison(changes, warnings)

    def _change(self, old: _Scores, now: _Scores, awb: str) -> Change:
        rival = awb if awb in old.means else next(iter(old.means))
        shared = [key for key in now.errors if key in old.errors]
        frames = [WorseFrame(key[0], old.errors[key][rival], now.errors[key][awb]) for key in shared]
        was = fmean(frame.was for frame in frames) if frames else old.means[rival]
        mean = fmean(frame.now for frame in frames) if frames else now.means[awb]
        worse = [frame for frame in frames if frame.now > frame.was + self.tolerance + _ROUNDING]
        worse.sort(key=lambda frame: frame.was - frame.now)
        return Change(now.name, awb, rival, old.shared_with(now), was, mean, self.tolerance, worse)


def _measured(evaluation: Mapping[str, Any]) -> list[_Scores]:
    return [scores for scores in map(_Scores.of, evaluation["datasets"]) if scores.count]


def _degrees(value: float) -> float:
    if not in_range(value, 0, 180):
        raise ValueError("not an angle")
    return value
