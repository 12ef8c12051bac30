"""What a target's profile was measured on. Its costs say nothing about other frames or another pipeline."""

from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from isp.awb.estimator import UserFunction
from isp.awb.estimators import parse_spec
from isp.errors import IspError
from isp.frame import Frame
from isp.io.archive import digest
from isp.model import Model
from isp.options import option_names
from isp.pipeline import Pipeline
from isp.settings import Settings, skip_names
from isp.studies.profiling import built_in_fingerprint, fingerprints, frame_mode

_LABELS = {
    "size": "frame size",
    "format": "format",
    "awb": "estimator",
    "model": "model",
    "skip": "skipped stages",
    "stages": "user's stages",
}


@dataclass(frozen=True)
class ProfileMode:
    """A profile's `mode` and `fingerprints`. Profiles of release 0.1.0 have no fingerprints."""

    path: Path
    mode: Mapping[str, Any]
    fingerprints: Mapping[str, Any]
    is_estimated: bool = False  # from counted instructions

    def require_frame(self, frame: Frame) -> None:
        """Refuse a frame of another size or format."""
        given = frame_mode(frame)
        unlike = {key: value for key, value in given.items() if self.mode.get(key, value) != value}
        self._refuse(unlike, f"{frame.name} has")

    def require_pipeline(self, pipeline: Pipeline, settings: Settings) -> None:
        """Refuse a pipeline, made from `settings`, with another estimator, model, `skip` or `stages`."""
        names = option_names(vars(settings) | {"model": settings.model or "default", "skip": pipeline.skip})
        found = fingerprints(settings.awb, pipeline.estimator, pipeline.model, settings.stages)
        same = {key: self._is_same(key, names[key], found[key], pipeline) for key in ("awb", "model")}
        same["skip"] = self._skips(pipeline.skip)
        same["stages"] = self.fingerprints.get("stages") == found.get("stages")
        self._refuse({key: names.get(key, "none") for key in same if not same[key]}, "this run has")

    def _refuse(self, unlike: Mapping[str, Any], holder: str) -> None:
        if not unlike:
            return
        was = " and ".join(f"the {_LABELS[key]} {self.mode.get(key, 'none')!r}" for key in unlike)
        now = " and ".join(
            "another of that name" if value == self.mode.get(key) else repr(value)
            for key, value in unlike.items()
        )
        raise IspError(
            f"{self.path}: the profile was taken with {was}, but {holder} {now}. "
            "Take it again with isp profile --json, on this input and with these options."
        )

    def _skips(self, stages: Set[str]) -> bool:
        recorded = self.mode.get("skip") or []
        if recorded in ("list", "tuple", "set", "frozenset"):  # older profiles name only the type
            return True
        return skip_names(recorded) == stages

    def _is_same(self, key: str, name: str, fingerprint: str, pipeline: Pipeline) -> bool:
        """Compare `awb` or `model` by its fingerprint, or by its name in a profile that has none."""
        if key in self.fingerprints:
            return self.fingerprints[key] == fingerprint
        if key not in self.mode:
            return True
        recorded = str(self.mode[key])
        if key == "model":
            if known := self._fingerprints_of(recorded, lambda file: digest(Model.load(file))):
                return fingerprint in known
            return Model.__name__ in (recorded, name) or _base(recorded) == _base(
                name
            )  # an object has no name
        if isinstance(pipeline.estimator, UserFunction):
            return _is_same_function(recorded, name)
        try:
            if not (weights := _weights_of(recorded)):
                return built_in_fingerprint(recorded) == fingerprint
        except IspError:
            return False
        if known := self._fingerprints_of(weights, lambda f: built_in_fingerprint(f"learned:weights={f}")):
            return fingerprint in known
        return _base(weights) == _base(_weights_of(name))

    def _fingerprints_of(self, file: str, fingerprint: Callable[[str], str]) -> set[str]:
        """Return the fingerprints of a file that the profile names, found from here or beside it."""
        found = set()
        for path in (file, str(self.path.parent / file)):
            with suppress(IspError):
                found.add(fingerprint(path))
        return found


def _is_same_function(recorded: str, name: str) -> bool:
    """Compare by name alone, since a profile must not cause a file to be run. An object has no `file.py:`."""
    shorter, longer = sorted((_base(recorded), _base(name)), key=len)
    return f":{longer}".endswith(f":{shorter}")


def _weights_of(spec: str) -> str:
    _, arguments = parse_spec(spec) or ("", {})
    return arguments.get("weights", "")


def _base(path: str) -> str:
    """Return the last part of a path of any system."""
    return PureWindowsPath(path).name
