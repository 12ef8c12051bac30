"""Latency per stage: what `isp profile` does."""

import hashlib
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any

from isp.awb.estimators import Estimator, EstimatorSpec, parse_spec
from isp.awb.user_function import UserFunction
from isp.awb.weights import Weights
from isp.errors import IspError
from isp.frame import Frame
from isp.io.archive import digest
from isp.model import Model
from isp.options import Inputs, as_list, option_name
from isp.parallel import Progress
from isp.pipeline import Pipeline
from isp.sources.inputs import expand
from isp.studies.machine import board_state, describe_machine
from isp.studies.options import split_options
from isp.studies.profiling.timing import Timing
from isp.studies.worst_case import WorstCasePipeline, refinable

FORMAT_VERSION = 1
FRAMES_HELD = 8
_FRAMES_IN_A_TURN = 20  # configurations take turns, so that a drifting machine slows them alike


def fingerprints(awb: EstimatorSpec, estimator: Estimator, model: Model) -> dict[str, str]:
    """Those of an estimator, which was made from `awb`, and of a model."""
    own = estimator.function if isinstance(estimator, UserFunction) else None
    return {"awb": _of_function(own) if own else built_in_fingerprint(str(awb)), "model": digest(model)}


def built_in_fingerprint(spec: str) -> str:
    """An estimator under its simplest name, with every parameter, and with a hash for a file of weights.

    >>> built_in_fingerprint("Shades_of_Grey:p=1"), built_in_fingerprint("gray-edge:sigma=2.0")
    ('gray-world', 'gray-edge:n=1,p=1,sigma=2')
    """
    name, arguments = parse_spec(spec) or (spec, {})
    if name == "gray-edge" and not (arguments["n"] or arguments["sigma"]):
        name, arguments = "shades-of-gray", {"p": arguments["p"]}
    if name == "shades-of-gray" and arguments["p"] in (1, math.inf):
        name, arguments = "gray-world" if arguments["p"] == 1 else "max-rgb", {}
    if "weights" in arguments:
        arguments["weights"] = digest(Weights.load(arguments["weights"]))
    listed = (
        f"{key}={value if isinstance(value, str) else f'{value:g}'}" for key, value in arguments.items()
    )
    return f"{name}:{','.join(listed)}".removesuffix(":")


def _of_function(function: Callable[..., Any]) -> str:
    """Its name, and a hash of its source where Python has that."""
    named = function if hasattr(function, "__name__") else type(function)
    try:
        source = inspect.getsource(named)
    except (OSError, TypeError):
        source = ""
    return f"{named.__name__}():{hashlib.sha256(source.encode()).hexdigest()}"


@dataclass(frozen=True, eq=False)
class Profile:
    timings: list[Timing]  # one for each backend and precision
    fps: float
    machine: dict[str, Any]
    board_state: dict[str, dict[str, Any]]  # "before" and "after"
    warnings: list[str]
    problems: list[str]  # a line for each input that could not be read
    fingerprints: dict[str, str]  # of the estimator and the model

    @cached_property
    def runs(self) -> list[dict[str, Any]]:
        """The figures of each timing."""
        return [timing.as_dict() for timing in self.timings]

    def as_dict(self) -> dict[str, Any]:
        """The first run's figures are at the top level as well."""
        return {
            "version": FORMAT_VERSION,
            **self.runs[0],
            "fingerprints": self.fingerprints,
            "inputs": [frame.name for frame in self.timings[0].frames],
            "fps": self.fps,
            "machine": self.machine,
            "board_state": self.board_state,
            "warnings": self.warnings,
            "runs": self.runs,
        }

    def rows(self) -> list[dict[str, Any]]:
        """A row for each run and stage, for `write_csv`."""
        return [
            {"run": run["name"], **stage} for run in self.runs for stage in (*run["stages"], run["total"])
        ]


def profile(
    source: Inputs | Frame | list[Frame],
    *,
    frames: int = 200,
    fps: float = 30,
    staged: bool = False,
    worst_case: bool = False,
    backend: Any = "auto",
    precision: Any = "fixed",
    progress: Progress | None = None,
    **options: Any,
) -> Profile:
    """Time `Pipeline.process` on one thread, cycling through the first frames of `source`.

    Parameters
    ----------
    frames
        How many to time, for each backend and precision.
    fps
        The frame rate whose period is the budget.
    staged
        Run offset, demosaic and downscale one by one.
    worst_case
        Force the stages that run only after a detection.
    backend, precision
        As for `Pipeline`, or lists of them: every pair is timed.
    **options
        The others of `isp.read` and `Pipeline`.
    """
    if frames < 1 or not 0 < fps < math.inf:
        raise IspError(f"{frames} frames at {fps:g} a second. Give 1 or more, and a rate above 0.")
    reading, settings = split_options(options)
    held, problems = _read(source, reading)
    alike = [refinable(frame) if worst_case else frame for frame in held if _kind(frame) == _kind(held[0])]
    settings = {"awb": "gray-world", "refine": True, "preview": True, "staged": staged, **settings}
    model = settings.pop("model", None) or "default"
    mode = {
        **frame_mode(held[0]),
        "worst_case": worst_case,
        **{name: option_name(value) for name, value in (settings | {"model": model}).items()},
    }
    loaded = Model.load(model)
    build = partial(WorstCasePipeline if worst_case else Pipeline, model=loaded, **settings)
    before = board_state()
    candidates = [
        Timing(partial(build, backend=name, precision=table), alike, mode, fps)
        for table, name in product(as_list(precision), as_list(backend))
    ]
    # A precision that C does not cover runs on Numba, so two of them may be the same.
    timings = list({timing.name: timing for timing in candidates}.values())
    for done in range(0, frames, _FRAMES_IN_A_TURN):
        count = min(_FRAMES_IN_A_TURN, frames - done)
        for timing in timings:
            timing.measure(count)
        if progress:
            progress("frames", done + count, frames)
    state = {"before": before, "after": board_state()}
    warnings = _warnings(candidates, len(held))
    measured = fingerprints(settings["awb"], timings[0].pipeline.estimator, loaded)
    return Profile(timings, fps, describe_machine(), state, warnings, problems, measured)


def frame_mode(frame: Frame) -> dict[str, str]:
    """The part of a profile's `mode` that its frames decide."""
    return {"size": "{}x{}".format(*frame.size), "format": frame.layout.name}


def _read(source: Any, reading: dict[str, Any]) -> tuple[list[Frame], list[str]]:
    if (given := as_list(source)) and all(isinstance(frame, Frame) for frame in given):
        return given[:FRAMES_HELD], []
    held, problems = [], []
    for item in expand(source, **reading):
        try:
            held.append(item.read())
        except IspError as error:
            problems.append(str(error))
        if len(held) == FRAMES_HELD:
            break
    if not held:
        raise IspError(problems[0] if problems else "there is no input. Give a file, a folder or a Frame.")
    return held, problems


def _kind(frame: Frame) -> tuple:
    """A stream keeps these; a change makes the front end plan anew, which no camera does every frame."""
    return frame.size, frame.layout, frame.black, frame.white


def _warnings(timings: list[Timing], frames_read: int) -> list[str]:
    first = timings[0]
    results = [result for timing in timings for result in timing.results]
    warnings = list(dict.fromkeys(warning for result in results for warning in result.warnings))
    if left_out := frames_read - len(first.frames):
        warnings.append(f"Left out {left_out} of {frames_read} frames: their size, format or levels differ.")
    if first.mode["worst_case"] and not any(c.coverage for r in results for c in r.categories.values()):
        warnings.append("This is not the worst case: these frames and options leave nothing to refine.")
    return warnings
