"""The report of `isp simulate`: gains, error, categories and deadlines over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from firmware_sim.loop.outcome import SETTLED_DEGREES, Simulation, applied_lights, gain_steps
from isp.io.files import PathLike
from isp.metrics import angular_error
from isp.report.chromaticity import category_colour
from isp.report.page import Picture, Section, plot_style, write_page
from isp.report.simulation_tables import cost_table, memory_table, simulation_facts, simulation_verdict
from isp.result import Result

_CHANNELS = {"red": "tab:red", "green": "tab:green", "blue": "tab:blue"}
_LARGEST_SHOWN = 20
_CALM_PERCENT = 0.5  # the aim for a still scene


def write_report(path: PathLike, simulation: Simulation) -> None:
    problems = [*simulation.shortfalls(), *simulation.problems, *simulation.warnings]
    costs = [cost_table(simulation)] if simulation.target.costs_ms else []
    sections = [
        Section(
            facts=simulation_facts(simulation),
            verdict=simulation_verdict(simulation),
            problems=problems,
            pictures=[_timeline(simulation)],
        ),
        Section(tables=[*costs, memory_table(simulation, _LARGEST_SHOWN)]),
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


def _results(simulation: Simulation) -> dict[int, Result]:
    """By place in the run. Dropped frames have none, and the lines pass over them."""
    return {place: record.result for place, record in enumerate(simulation.records) if record.result}


def _gains(axes: Axes, simulation: Simulation) -> None:
    results = _results(simulation)
    for channel, (name, colour) in enumerate(_CHANNELS.items()):
        axes.plot([record.gains[channel] for record in simulation.records], color=colour, label=name)
        axes.plot([*results], [result.gains[channel] for result in results.values()], ":", color=colour)
    axes.set_ylabel("gain")


def _steps(axes: Axes, simulation: Simulation) -> None:
    axes.plot(np.append(np.nan, 100 * gain_steps(simulation.records)), color="0.2")
    # The line also sets the scale, on which noise of a hundredth of it does not look like unrest.
    axes.axhline(_CALM_PERCENT, color="0.5", linestyle="--", linewidth=0.8, label="aim when still")
    axes.set(ylabel="change of gain, %", ylim=(0, None))


def _errors(axes: Axes, simulation: Simulation) -> None:
    results = _results(simulation)
    applied, goals = applied_lights(simulation.records)[[*results]], [r.illuminant for r in results.values()]
    axes.plot([*results], angular_error(applied, goals), color="0.2", label="from the estimate")
    if any(simulation.lights):
        axes.plot(np.array(simulation.errors, np.float64), color="tab:orange", label="from the true light")
    axes.axhline(SETTLED_DEGREES, color="0.5", linestyle="--", linewidth=0.8, label="settled")
    axes.set(ylabel="error, degrees", ylim=(0, None))


def _coverage(axes: Axes, simulation: Simulation) -> None:
    results = _results(simulation)
    found = [result.categories for result in results.values()]
    for i, name in enumerate(dict.fromkeys(name for categories in found for name in categories)):
        shares = [100 * each[name].coverage if name in each else np.nan for each in found]
        colour = category_colour(name, i)
        axes.plot([*results], shares, color=colour, label=f" {name}")  # a leading underscore would hide it
        engaged = [name in simulation.records[place].engaged for place in results]
        axes.fill_between([*results], 0, 100, where=engaged, color=colour, alpha=0.1, linewidth=0)
    axes.set(ylabel="coverage, %", ylim=(-2, 100))


def _deadlines(axes: Axes, simulation: Simulation) -> None:
    records = simulation.records
    responses = np.array([record.response_ms for record in records], np.float64)
    missed, dropped = (
        np.flatnonzero([r.missed for r in records]),
        np.flatnonzero([r.dropped for r in records]),
    )
    axes.plot(responses, ".-", color="0.4", linewidth=0.6, label="finished")
    if missed.size:
        axes.plot(missed, responses[missed], ".", color="crimson", label="missed")
    if dropped.size:
        axes.plot(dropped, np.zeros(len(dropped)), "x", color="crimson", clip_on=False, label="dropped")
    axes.axhline(
        1000 / simulation.target.fps, color="crimson", linestyle="--", linewidth=0.8, label="deadline"
    )
    axes.set(ylabel="ms after exposure", ylim=(0, 1.1 * axes.get_ylim()[1]))
