"""Measures the latency of each stage: what `isp profile` does."""

import hashlib
import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any, Unpack

from isp.awb.estimator import Estimator, UserFunction
from isp.awb.estimators import EstimatorSpec, parse_spec
from isp.awb.gray_world import NOTHING_TO_MEASURE
from isp.awb.learned import Weights
from isp.errors import IspError
from isp.frame import Frame
from isp.io.archive import digest
from isp.io.files import PathLike
from isp.model import Model
from isp.options import Inputs, OneOrMore, as_list, option_names, split_options
from isp.parallel import Progress
from isp.pipeline import Pipeline
from isp.precision import Precision
from isp.result import Result
from isp.settings import CommonOptions, LightFunction, Settings, StageFunction
from isp.sources.inputs import expand
from isp.sources.reader import Reader, ReadOptions
from isp.stages.user import stage_name
from isp.stages.user_function import load_function
from isp.studies.profiling.machine import board_state, describe_machine
from isp.studies.profiling.timing import Timing
from isp.studies.profiling.worst_case import WorstCasePipeline, refinable

FORMAT_VERSION = 1
FRAMES_HELD = 8
_FRAMES_IN_A_TURN = 20  # configurations take turns, so that a drifting machine slows them alike


def fingerprints(
    awb: EstimatorSpec,
    estimator: Estimator,
    model: Model,
    stages: Mapping[str, StageFunction | str] | None = None,
) -> dict[str, str]:
    """Return what identifies an estimator, a model and the user's stages, wherever their files lay.

    `estimator` was made from `awb`. The key "stages" is there only when there are any.
    """
    own = estimator.function if isinstance(estimator, UserFunction) else None
    found = {"awb": _of_function(own) if own else built_in_fingerprint(str(awb)), "model": digest(model)}
    if stages:
        found["stages"] = ",".join(sorted(f"{stage_name(name)}={_of_stage(stages[name])}" for name in stages))
    return found


def _of_stage(stage: StageFunction | str) -> str:
    return _of_function(load_function(*stage.rsplit(":", 1)) if isinstance(stage, str) else stage)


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
    """Return a function's name, and a hash of its source where Python has that."""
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
    fingerprints: dict[str, str]  # of the estimator, the model and the user's stages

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


class ProfileOptions(ReadOptions, CommonOptions, total=False):
    """The keywords of `isp.read` and `Pipeline` that `profile` does not name itself."""

    awb: str | LightFunction


def profile(
    source: Inputs | Frame | list[Frame],
    *,
    frames: int = 200,
    fps: float = 30,
    staged: bool = False,
    worst_case: bool = True,
    backend: OneOrMore[str] = "auto",
    precision: OneOrMore[Precision | PathLike] = "fixed",
    progress: Progress | None = None,
    **options: Unpack[ProfileOptions],
) -> Profile:
    """Time `Pipeline.process` on one thread, cycling through the first frames of `source`.

    Parameters
    ----------
    frames
        How many to time, for each backend and precision.
    fps
        The frame rate whose period is the budget.
    staged
        Run the front end's fused stages one by one.
    worst_case
        Force the stages that run only after a detection. Without it, the verdict is for these frames alone.
    backend, precision
        As for `Pipeline`, or lists of them: every pair is timed.
    **options
        The others of `isp.read` and `Pipeline`.
    """
    if frames < 1 or not 0 < fps < math.inf:
        raise IspError(f"{frames} frames at {fps:g} a second. Give 1 or more, and a rate above 0.")
    reader, settings = split_options({**options, "staged": staged})
    held, problems = read_frames(source, reader)
    alike = [refinable(frame) if worst_case else frame for frame in held if _kind(frame) == _kind(held[0])]
    mode, loaded = profile_mode(held[0], settings, worst_case), Model.load(settings.model)
    build = WorstCasePipeline.of if worst_case else Pipeline.of
    before = board_state()
    tables: list[Precision | PathLike] = as_list(precision)
    candidates = [
        Timing(
            partial(build, replace(settings, model=loaded, backend=name, precision=table)), alike, mode, fps
        )
        for table, name in product(tables, as_list(backend))
    ]
    # A precision that C does not cover runs on Numba, so two of them may be the same.
    timings = list({timing.name: timing for timing in candidates}.values())
    if worst_case:
        require_light(alike[0], timings[0].results[:frames])
    for done in range(0, frames, _FRAMES_IN_A_TURN):
        count = min(_FRAMES_IN_A_TURN, frames - done)
        for timing in timings:
            timing.measure(count)
        if progress:
            progress("frames", done + count, frames)
    state = {"before": before, "after": board_state()}
    results = [result for timing in candidates for result in timing.results]
    warnings = warnings_of(results, len(held), len(alike))
    measured = fingerprints(settings.awb, timings[0].pipeline.estimator, loaded, settings.stages)
    return Profile(timings, fps, describe_machine(), state, warnings, problems, measured)


def frame_mode(frame: Frame) -> dict[str, str]:
    """Return the part of a profile's `mode` that its frames decide."""
    return {"size": "{}x{}".format(*frame.size), "format": frame.layout.name}


def profile_mode(frame: Frame, settings: Settings, worst_case: bool) -> dict[str, Any]:
    """Return a profile's `mode`, as far as its frames and its options decide it."""
    names = option_names(vars(settings) | {"model": settings.model or "default"})
    del names["demosaic"]  # it is that of full-size pictures, which are not profiled
    return {**frame_mode(frame), "worst_case": worst_case, **names}


def read_frames(source: Any, reader: Reader, most: int = FRAMES_HELD) -> tuple[list[Frame], list[str]]:
    """Return the first frames that can be read, and a line for each that cannot."""
    if (given := as_list(source)) and all(isinstance(frame, Frame) for frame in given):
        return given[:most], []
    held, problems = [], []
    for item in expand(source, **vars(reader)):
        try:
            held.append(item.read())
        except IspError as error:
            problems.append(str(error))
        if len(held) == most:
            break
    if not held:
        raise IspError(problems[0] if problems else "there is no input. Give a file, a folder or a Frame.")
    return held, problems


def _kind(frame: Frame) -> tuple:
    """Return what stays constant in a camera's stream. A change makes the front end plan anew."""
    return frame.size, frame.layout, frame.black, frame.white


def require_light(first: Frame, results: list[Result]) -> None:
    """Refuse frames of which none reaches the estimator or the recognition, as those are no worst case."""
    if all(NOTHING_TO_MEASURE in result.warnings for result in results):
        raise IspError(
            f"{first.name}: it is too dark or clipped to measure, so most stages would not run. "
            "Give a well-exposed frame, or add --no-worst-case."
        )


def warnings_of(results: list[Result], frames_read: int, frames_used: int) -> list[str]:
    """Return those of the profiled frames, and of the way in which they were chosen."""
    warnings = list(dict.fromkeys(warning for result in results for warning in result.warnings))
    if left_out := frames_read - frames_used:
        warnings.append(f"Left out {left_out} of {frames_read} frames: their size, format or levels differ.")
    return warnings
