"""Frames through the loop on a target: what `isp simulate` does."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from firmware_sim.inputs import Source, unread_shots
from firmware_sim.loop import PHASES, FrameLoop
from firmware_sim.memory import memory_use
from firmware_sim.outcome import Simulation
from firmware_sim.record import FrameRecord
from firmware_sim.scenarios import Scenario, Shot, Unread
from firmware_sim.summary import settling
from firmware_sim.target import Target, require_range
from firmware_sim.target_file import load_target
from isp.errors import IspError
from isp.files import PathLike
from isp.parallel import Progress
from isp.pipeline import Pipeline
from isp.studies.batch import drop_pictures
from isp.studies.options import option_name, split_options

SCENARIO_FRAMES, MAX_FRAMES = 120, 1_000_000
_FIT_INTERVALS = (1, 2, 4, 8, 16, 32, 64, 128)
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
    progress: Progress | None = None,
    **options: Any,
) -> Simulation:
    """Run the frame loop at the target's rate. A frame that cannot be read leaves a gap.

    Parameters
    ----------
    source
        Files, folders or datasets; or `Frame`s, which may be generated one by one. By default the demo's.
    scenario
        "still", "light-step", "pan" or "cut", made from the first frame. One frame alone means "still".
    frames
        How many: by default all of a sequence, or 120 of a scenario.
    interval, spread
        Replace those of the target's `control`.
    lock_at
        The frame before which the gains are locked.
    fit
        Run at the shortest interval that meets every deadline, and measure what that costs in settling.
    **options
        The others of `isp.read` and `Pipeline`.
    """
    for name, value, lowest in (("frames", frames, 1), ("lock_at", lock_at, 0), ("seed", seed, 0)):
        require_range(name, lowest if value is None else value, lowest, MAX_FRAMES, whole=True)
    (reading, settings), device = split_options(options), load_target(target).tuned(interval, spread)
    bench = _Bench(settings, seed)
    unread, count = unread_shots(source, reading)
    scenario, event, limit = scenario or ("still" if count == 1 else None), None, frames or MAX_FRAMES
    shots: Iterable[Unread]
    if scenario:
        bench.first, count = next(unread)(), frames or SCENARIO_FRAMES
        shots = made = Scenario(scenario, bench.first, bench.pipeline, count, count // 4, seed)
        event = made.event
    else:
        count, shots = min(count or 0, limit), list(islice(unread, limit)) if fit else islice(unread, limit)
    if fit:
        device = bench.shortest_interval(device, shots)

    simulation = Simulation(device, scenario, event, {name: option_name(v) for name, v in settings.items()})
    for record in bench.run(simulation, shots, lock_at):
        if progress:
            progress("frames", record.index + 1, max(count, record.index + 1))
    if bench.first is None or not simulation.records:
        raise IspError(simulation.problems[0])
    simulation.memory = memory_use(bench.first.frame, device, bench.settings)
    simulation.warnings += _cost_warnings(device, bench.stages)
    if fit:
        simulation.fit = {
            "met": not any(record.missed for record in simulation.records),
            "interval": device.control.interval,
            "spread": device.control.spread,
            "settling_frames": bench.settling_frames(bench.first, device),
            "settling_frames_at_interval_1": bench.settling_frames(bench.first, device.tuned(1)),
        }
    return simulation


class _Bench:
    """Runs loops that share one model and precision table."""

    def __init__(self, settings: dict[str, Any], seed: int) -> None:
        self.pipeline, self.seed = Pipeline(**settings), seed
        self.settings = settings | {"model": self.pipeline.model, "precision": self.pipeline.precision}
        self.first: Shot | None = None
        self.stages: dict[str, None] = {}  # those that ran, in order

    def run(
        self, into: Simulation, shots: Iterable[Unread], lock_at: int | None = None
    ) -> Iterator[FrameRecord]:
        loop = FrameLoop(into.target, probe=lambda stage, _: self.stages.setdefault(stage), **self.settings)
        for place, read in enumerate(shots):
            if place == lock_at:
                loop.lock()
            try:
                shot = read()
                record = loop.step(shot.frame, place * loop.period)
            except IspError as error:
                into.problems.append(str(error))
                continue
            self.first = self.first or shot
            if record.result:
                record.view = None
                into.warnings += [w for w in drop_pictures(record.result).warnings if w not in into.warnings]
            into.records.append(record)
            into.files.append(shot.name)
            into.lights.append(shot.light)
            yield record

    def shortest_interval(self, target: Target, shots: Iterable[Unread]) -> Target:
        """A recognition too long for its frame misses however rare it is, so it is spread."""

        def candidate(interval: int) -> Target:
            return target.tuned(interval, interval > 1)

        def meets(interval: int) -> bool:
            return not any(record.missed for record in self.run(Simulation(candidate(interval)), shots))

        # A run that fails ends at its first miss, so the search starts from the short end.
        longest = next((k for k in _FIT_INTERVALS if meets(k)), None)
        if longest is None:
            return target
        shorter = range(longest // 2 + 1, longest)
        return candidate(shorter.start + bisect_left(shorter, True, key=meets))

    def settling_frames(self, shot: Shot, target: Target) -> dict[str, int | None]:
        """With no costs, after a change that comes just too late for a recognition."""
        frames, interval = {}, target.control.interval
        for name in ("light-step", "cut"):
            count, simulation = (
                (3 + target.control.confirmations) * interval + _SETTLING_FRAMES,
                Simulation(replace(target, costs_ms={})),
            )
            made = Scenario(name, shot, self.pipeline, count, interval + 1, self.seed)
            frames[name] = (settling(list(self.run(simulation, made)), made.event) or {}).get("frames")
        return frames


def _cost_warnings(target: Target, stages: Iterable[str]) -> list[str]:
    ran, warnings = list(stages), []
    if idle := [stage for stage in target.costs_ms if stage not in (*ran, *PHASES)]:
        warnings.append(
            f"{target.name}: no cost was charged for {', '.join(idle)}. What ran: {', '.join(ran)}."
        )
    if target.profile and (free := [stage for stage in ran if stage not in target.costs_ms]):
        warnings.append(f"{target.profile} has no cost for {', '.join(free)}. Take it with --worst-case.")
    return warnings
