"""What a target's profile was measured on. Its costs say nothing about other frames or another pipeline."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from isp.awb.estimators import parse_spec
from isp.awb.user_function import UserFunction
from isp.errors import IspError
from isp.frame import Frame
from isp.io.archive import digest
from isp.model import Model
from isp.options import option_name
from isp.pipeline import Pipeline
from isp.studies.profiling import built_in_fingerprint, fingerprints, frame_mode

_WORDS = {"size": "frame size", "format": "format", "awb": "estimator", "model": "model"}


@dataclass(frozen=True)
class ProfileMode:
    """A profile's `mode` and `fingerprints`. Profiles of release 0.1.0 have no fingerprints."""

    path: Path
    mode: Mapping[str, Any]
    fingerprints: Mapping[str, Any]

    def require_frame(self, frame: Frame) -> None:
        """Refuse a frame of another size or format."""
        given = frame_mode(frame)
        unlike = {key: value for key, value in given.items() if self.mode.get(key, value) != value}
        self._refuse(unlike, f"{frame.name} has")

    def require_pipeline(self, pipeline: Pipeline, settings: Mapping[str, Any]) -> None:
        """Refuse a pipeline, made with `settings`, that has another estimator or model."""
        awb, model = settings.get("awb", "gray-world"), settings.get("model") or "default"
        names = {"awb": option_name(awb), "model": option_name(model)}
        found = fingerprints(awb, pipeline.estimator, pipeline.model)
        unlike = {}
        for key, name in names.items():
            if key in self.fingerprints:
                same = self.fingerprints[key] == found[key]
            elif key not in self.mode:
                continue
            elif key == "model":
                same = self._names_model(name, found[key])
            elif isinstance(pipeline.estimator, UserFunction):
                same = self._names_function(name)
            else:
                same = self._names_built_in(name, found[key])
            if not same:
                unlike[key] = name
        self._refuse(unlike, "this run has")

    def _refuse(self, unlike: Mapping[str, str], holder: str) -> None:
        if not unlike:
            return
        was = " and ".join(f"the {_WORDS[key]} {self.mode.get(key)!r}" for key in unlike)
        now = " and ".join(
            "another of that name" if value == self.mode.get(key) else repr(value)
            for key, value in unlike.items()
        )
        raise IspError(
            f"{self.path}: the profile was taken with {was}, but {holder} {now}. "
            "Take it again with isp profile --worst-case --json, on this input and with these options."
        )

    def _names_model(self, name: str, fingerprint: str) -> bool:
        recorded = str(self.mode["model"])
        if known := self._fingerprints_of(recorded, lambda file: digest(Model.load(file))):
            return fingerprint in known
        return Model.__name__ in (recorded, name) or _base(recorded) == _base(name)  # an object has no name

    def _names_function(self, name: str) -> bool:
        """By name alone, since a profile must not cause a file to be run. An object has no `file.py:`."""
        shorter, longer = sorted((_base(str(self.mode["awb"])), _base(name)), key=len)
        return f":{longer}".endswith(f":{shorter}")

    def _names_built_in(self, name: str, fingerprint: str) -> bool:
        try:
            recorded = str(self.mode["awb"])
            if not (weights := _weights_of(recorded)):
                return built_in_fingerprint(recorded) == fingerprint
        except IspError:
            return False
        if known := self._fingerprints_of(weights, lambda f: built_in_fingerprint(f"learned:weights={f}")):
            return fingerprint in known
        return _base(weights) == _base(_weights_of(name))

    def _fingerprints_of(self, file: str, fingerprint: Callable[[str], str]) -> set[str]:
        """Those of a file that the profile names, if it is still there: from here, or beside the profile."""
        found = set()
        for path in (file, str(self.path.parent / file)):
            with suppress(IspError):
                found.add(fingerprint(path))
        return found


def _weights_of(spec: str) -> str:
    _, arguments = parse_spec(spec) or ("", {})
    return arguments.get("weights", "")


def _base(path: str) -> str:
    """The last part of a path of any system."""
    return PureWindowsPath(path).name
