"""Frames through the loop on a target: what `isp simulate` does."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Unpack

from firmware_sim.loop.budget import PHASES, Workload, memory_use
from firmware_sim.loop.exposure.sensors import SimulatedSensor
from firmware_sim.loop.frame_loop import FrameLoop, FrameRecord, with_loaded_files
from firmware_sim.loop.outcome import Simulation, settling
from firmware_sim.loop.shots import DARKER, Scenario, Shot, Source, Staging, Unread, unread_shots
from firmware_sim.loop.step import LoopStep
from firmware_sim.loop.target import Target, load_target
from isp.errors import IspError, StageError, require_range
from isp.io.files import PathLike
from isp.io.spelling import plain
from isp.options import Options, option_names, split_options
from isp.parallel import Progress
from isp.pipeline import Pipeline
from isp.settings import Settings
from isp.stages.fused import FusedFrontEnd
from isp.studies.batch import drop_pictures

SCENARIO_FRAMES, MAX_FRAMES = 120, 1_000_000
_SETTLING_FRAMES = 60


def simulate(
    source: Source = None,
    target: Target | PathLike | None = None,
    *,
    scenario: str | None = None,
    frames: int | None = None,
    interval: int | None = None,
    spread: bool | None = None,
    lock_at: int | None = None,
    fit: bool = False,
    seed: int = 0,
    step: float | None = None,
    flicker: int = 0,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Simulation:
    """Run the frame loop at the target's rate. A frame that cannot be read leaves a gap.

    A target whose profile was taken on another frame size, format, estimator, model, `skip` or `stages`
    is refused.

    Parameters
    ----------
    source
        Files, folders or datasets; or `Frame`s, which may be generated one by one. By default the demo's.
    scenario
        "still", "light-step", "pan", "cut" or "exposure-step", made from the first frame. One frame alone
        means "still". The loop sets the exposure of a scenario; a sequence gets only a digital gain.
    frames
        How many: by default all of a sequence, or 120 of a scenario.
    interval, spread
        Replace those of the target's `control`.
    lock_at
        The frame before which the gains and the exposure are locked.
    fit
        Run at the shortest interval at which the worst frame is in time, and measure the cost in settling.
    step
        What "exposure-step" multiplies the light by: 0.25 by default.
    flicker
        50 or 60 lights a scenario with a lamp on such mains.
    **options
        The others of `isp.read` and `Pipeline`.
    """
    for name, value, lowest in (("frames", frames, 1), ("lock_at", lock_at, 0), ("seed", seed, 0)):
        require_range(name, lowest if value is None else value, lowest, MAX_FRAMES, whole=True)
    (reader, settings), device = split_options(options), load_target(target).tuned(interval, spread)
    if fit and not device.costs_ms:
        raise IspError("--fit needs the costs of the stages. Give a --target with a profile or [costs_ms].")
    if fit and (interval, spread) != (None, None):
        raise IspError("--fit chooses the interval and whether to spread. Leave --interval and --spread out.")
    if step is not None and scenario != "exposure-step":
        raise IspError("--step belongs to one scenario. Add --scenario exposure-step, or leave it out.")
    if flicker and (why := device.why_mains_are_hidden()):
        raise IspError(f"{device.name}: {why}")
    staging = Staging(device.fps, seed, DARKER if step is None else step, flicker)
    runner = _Runner(settings, staging)
    unread, count = unread_shots(source, reader)
    first, unread = _first_readable(unread)
    if device.profile_mode:
        device.profile_mode.require_frame(first.frame)
        device.profile_mode.require_pipeline(runner.pipeline, settings)
    scenario, event, limit = scenario or ("still" if count == 1 else None), None, frames or MAX_FRAMES
    shots: Iterable[Unread]
    if scenario:
        count = frames or SCENARIO_FRAMES
        shots = made = Scenario(scenario, first, runner.pipeline, count, count // 4, staging)
        event = made.event
    elif flicker:
        raise IspError("--flicker lights a scenario, and these frames are a sequence. Add a --scenario.")
    else:
        count, shots = min(count or 0, limit), islice(unread, limit)
    workload = Workload.of(first.frame, device, runner.settings)
    fitted = workload.fitted(device) if fit else None
    device = fitted or device

    shown = option_names({**options, "skip": runner.pipeline.skip})
    simulation = Simulation(device, scenario, event, shown, first.name, workload=workload)
    for record in runner.run(simulation, shots, lock_at):
        if progress:
            progress("frames", record.index + 1, max(count, record.index + 1))
    if not simulation.records:
        raise IspError(simulation.problems[0])
    # A device steers its sensor, even if these frames came from files.
    steered = LoopStep(
        Pipeline.of(runner.settings), device, SimulatedSensor(first.frame.sensor, device.fps).limits
    )
    steered.feed(first.frame, 0)
    simulation.memory = memory_use(first.frame, device, steered.stages, steered.is_spread)
    simulation.warnings += _cost_warnings(device, workload)
    if fitted:
        own = runner.settling_frames(first, fitted)
        at_1 = own if fitted.control.interval == 1 else runner.settling_frames(first, fitted.tuned(1))
        simulation.fit = {
            "met": not (simulation.lateness() or simulation.lacks_costs),
            "interval": fitted.control.interval,
            "spread": fitted.control.spread,
            "settling_frames": own,
            "settling_frames_at_interval_1": at_1,
        }
    elif fit:
        simulation.fit = {"met": False}
    return simulation


def _first_readable(unread: Iterator[Unread]) -> tuple[Shot, Iterator[Unread]]:
    """Return the first shot that can be read, and all the shots from the start."""
    bad, problems = [], []
    for read in unread:
        try:
            first = read()
            break
        except IspError as error:
            bad.append(read)
            problems.append(error)
    else:
        raise problems[0]
    return first, chain(bad, [lambda: first], unread)


class _Runner:
    """Runs loops that share one model and precision table."""

    def __init__(self, settings: Settings, staging: Staging) -> None:
        self.pipeline, self.staging = Pipeline.of(settings), staging
        self.settings = with_loaded_files(settings, self.pipeline)

    def run(
        self, into: Simulation, shots: Iterable[Unread], lock_at: int | None = None
    ) -> Iterator[FrameRecord]:
        """Step a new loop through the shots. Add each frame's record to `into`, and yield it."""
        scenario = shots if isinstance(shots, Scenario) else None
        loop = FrameLoop(into.target, controls=scenario.sensor if scenario else None, **vars(self.settings))
        if scenario:
            loop.settle_exposure(scenario.hidden_frame)
        # A scenario's frames have a size of their own, and stand for the input's.
        profile_mode = None if scenario else into.target.profile_mode
        for place, read in enumerate(shots):
            if place == lock_at:
                loop.lock()
            try:
                shot = read()
                record = loop.step(shot.frame, place * loop.period)
            except StageError:
                raise
            except IspError as error:
                into.problems.append(str(error))
                continue
            if profile_mode:
                profile_mode.require_frame(shot.frame)
            if record.result:
                record.view = None
                into.warnings += [w for w in drop_pictures(record.result).warnings if w not in into.warnings]
            into.mains_hz = loop.exposure.mains_hz
            into.records.append(record)
            into.files.append(shot.name)
            into.lights.append(shot.light)
            yield record

    def settling_frames(self, shot: Shot, target: Target) -> dict[str, int | None]:
        """Return the frames to settle, with no costs, after a change that just misses a recognition."""
        frames, interval = {}, target.control.interval
        count = (3 + target.control.confirmations) * interval + _SETTLING_FRAMES
        for name in ("light-step", "cut"):
            made = Scenario(name, shot, self.pipeline, count, interval + 1, self.staging)
            records = list(self.run(Simulation(replace(target, costs_ms={})), made))
            frames[name] = (settling(records, made.event) or {}).get("frames")
        return frames


def _cost_warnings(target: Target, workload: Workload) -> list[str]:
    stages, warnings = [stage for stage in workload.stages if stage not in PHASES], []
    if idle := [
        stage for stage in target.costs_ms if stage not in map(plain, (*stages, *PHASES, FusedFrontEnd.name))
    ]:
        warnings.append(
            f"{target.name}: no cost is charged for {', '.join(idle)}. The stages are {', '.join(stages)}."
        )
    if target.profile_mode and target.profile_mode.is_estimated:
        warnings.append(
            f"The costs are the long end of the estimate in {target.profile}, and were not measured. "
            "Once you have timed the board, correct them with profile_scale."
        )
    return warnings
