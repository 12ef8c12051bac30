"""The report of `isp simulate`: gains, error, categories and deadlines over time."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from firmware_sim.outcome import Simulation
from firmware_sim.summary import applied_lights, gain_steps
from isp.files import PathLike
from isp.metrics import angular_error
from isp.report.page import Picture, Section, plot_style, write_page
from isp.report.simulation_tables import memory_table, simulation_facts
from isp.result import Result

_CHANNELS = {"red": "tab:red", "green": "tab:green", "blue": "tab:blue"}
_LARGEST_SHOWN = 30


def write_report(path: PathLike, simulation: Simulation) -> None:
    problems = [*simulation.shortfalls(), *simulation.problems, *simulation.warnings]
    sections = [
        Section(facts=simulation_facts(simulation), problems=problems, pictures=[_timeline(simulation)]),
        Section(tables=[memory_table(simulation, _LARGEST_SHOWN)]),
    ]
    write_page(path, "The frame loop", sections)


@plot_style
def _timeline(simulation: Simulation) -> Picture:
    panels = [_gains, _steps, _errors, _coverage, *([_deadlines] if simulation.target.costs_ms else [])]
    figure = Figure((11, 1.8 * len(panels)))
    for axes, draw in zip(figure.subplots(len(panels), sharex=True), panels, strict=True):
        draw(axes, simulation)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        if simulation.event:
            axes.axvline(simulation.event, color="0.7", linewidth=0.8)
    axes.set_xlabel("frame")
    caption = (
        "Dotted: each frame's own estimate, before smoothing and delay. Shaded: the category is engaged."
    )
    return Picture.of_figure(figure, caption)


def _series(simulation: Simulation, read: Callable[[Result], Any], width: int = 1) -> np.ndarray:
    """With gaps where frames were dropped."""
    rows = [np.ravel(read(r.result)) if r.result else np.full(width, np.nan) for r in simulation.records]
    return np.array(rows, np.float64)


def _gains(axes: Axes, simulation: Simulation) -> None:
    applied, goals = (
        np.array([r.gains for r in simulation.records]),
        _series(simulation, lambda r: r.gains, 3),
    )
    for channel, (name, colour) in enumerate(_CHANNELS.items()):
        axes.plot(applied[:, channel], color=colour, label=name)
        axes.plot(goals[:, channel], ":", color=colour)
    axes.set_ylabel("gain")


def _steps(axes: Axes, simulation: Simulation) -> None:
    axes.plot(np.append(np.nan, 100 * gain_steps(simulation.records)), color="0.2")
    axes.set(ylabel="change of gain, %", ylim=(0, None))


def _errors(axes: Axes, simulation: Simulation) -> None:
    goals = _series(simulation, lambda result: result.illuminant, 3)
    axes.plot(
        angular_error(applied_lights(simulation.records), goals), color="0.2", label="from the estimate"
    )
    if any(simulation.lights):
        axes.plot(np.array(simulation.errors, np.float64), color="tab:orange", label="from the true light")
    axes.set(ylabel="error, degrees", ylim=(0, None))


def _coverage(axes: Axes, simulation: Simulation) -> None:
    records = simulation.records
    found = [record.result.categories if record.result else {} for record in records]
    for i, name in enumerate(dict.fromkeys(name for categories in found for name in categories)):
        shares = [100 * each[name].coverage if name in each else np.nan for each in found]
        axes.plot(shares, color=f"C{2 * i}", label=f" {name}")  # a leading underscore would hide a label
        engaged = np.array(
            [*accumulate((None if r.dropped else name in r.engaged for r in records), _held)], bool
        )
        axes.fill_between(
            range(len(records)), 0, 100, where=engaged, color=f"C{2 * i}", alpha=0.1, linewidth=0
        )
    axes.set(ylabel="coverage, %", ylim=(-2, 100))


def _held(earlier: bool | None, later: bool | None) -> bool | None:
    return earlier if later is None else later


def _deadlines(axes: Axes, simulation: Simulation) -> None:
    records = simulation.records
    responses = np.array([record.response_ms for record in records], np.float64)
    missed, dropped = (
        np.flatnonzero([r.missed for r in records]),
        np.flatnonzero([r.dropped for r in records]),
    )
    axes.plot(responses, ".-", color="0.4", linewidth=0.6, label="finished")
    axes.plot(missed, responses[missed], ".", color="crimson", label="missed")
    axes.plot(dropped, np.zeros(len(dropped)), "x", color="crimson", clip_on=False, label="dropped")
    axes.axhline(
        1000 / simulation.target.fps, color="crimson", linestyle="--", linewidth=0.8, label="deadline"
    )
    axes.set(ylabel="ms after exposure", ylim=(0, None))
