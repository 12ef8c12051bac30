"""The text and the report of `isp simulate`, with gains, exposure, categories and deadlines over time."""

from typing import TYPE_CHECKING, Any

import numpy as np

from firmware_sim.loop.outcome import (
    SETTLED_DEGREES,
    SETTLED_EXPOSURE,
    Simulation,
    applied_lights,
    gain_steps,
)
from isp.io.files import PathLike
from isp.metrics import angular_error
from isp.report.chromaticity import category_colour
from isp.report.page import Picture, Section, new_figure, plot_style, write_page
from isp.report.tables import Table, in_full, number, percent, plain
from isp.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CHANNELS = {"red": "tab:red", "green": "tab:green", "blue": "tab:blue"}
_LARGEST_SHOWN = 20
_CALM_PERCENT = 0.5  # the most that a still scene's gains should move


def simulation_facts(simulation: Simulation) -> dict[str, object]:
    """Return the deadlines, latency, settling and memory as text."""
    summary, target, control = simulation.summary, simulation.target, simulation.target.control
    memory, latency, step = summary["memory"], summary["latency_ms"], summary["settling"]
    budget = "" if target.memory_kib is None else f" of {in_full(target.memory_kib)}"
    scenario = simulation.scenario or "a sequence"
    facts = {
        "input": simulation.source,
        "frames": f"{summary['frames']} ({scenario}) at {in_full(target.fps)} a second",
        "recognition": f"interval {control.interval}{', spread' if control.spread else ''}",
        "deadlines": f"{summary['missed_deadlines']} missed, {summary['dropped_frames']} frames dropped; "
        f"load {percent(summary['load'])}, slowest frame {summary['worst_response_ms']:.1f} ms"
        if target.costs_ms
        else None,
        **_worst_case_facts(summary["worst_case"], target.fps),
        "gains lag by": latency and _span(latency),
        "largest gain step": f"{summary['max_gain_step']:.2%} in a frame",
        "detections changed": ", ".join(f"{name} {count}" for name, count in summary["switches"].items())
        or "none",
        "mean error": summary["mean_error"] and f"{summary['mean_error']:.2f}° from the true light",
        "settling": simulation.scenario != "exposure-step"
        and step
        and f"a step of {step['step_degrees']:.1f}°, within {SETTLED_DEGREES}° after "
        f"{_frames(step['frames'])}; overshoot {step['overshoot_degrees']:.2f}°",
        **_exposure_facts(simulation),
        "memory": f"{memory['peak_bytes'] / 1024:.0f}{budget} KiB: "
        f"tables {memory['table_bytes'] / 1024:.0f}, buffers {memory['buffer_bytes'] / 1024:.0f}",
        **_fit_facts(simulation.fit),
    }
    return {name: fact for name, fact in facts.items() if fact}


def describe_exposure(time: float | None, analogue_gain: float | None, digital_gain: float | None) -> str:
    """Return what is known of a frame's exposure. `time` is in microseconds."""
    sensor = f"{plain(time / 1000)} ms, analogue gain {analogue_gain:.2f}, " if time and analogue_gain else ""
    return f"{sensor}digital gain {digital_gain:.2f}" if digital_gain else "-"


def _exposure_facts(simulation: Simulation) -> dict[str, object]:
    summary, last = simulation.summary, simulation.records[-1]
    step, mains = summary["exposure_settling"], summary["mains_hz"]
    return {
        "last exposure": describe_exposure(last.exposure_time, last.analogue_gain, last.digital_gain)
        + (f"; assuming {mains} Hz mains" if mains else ""),
        "largest exposure step": f"{summary['max_exposure_step']:.2%} in a frame",
        "exposure settling": mains
        and step
        and f"to {step['step']:.2f} times, within {SETTLED_EXPOSURE:.0%} after {_frames(step['frames'])}; "
        f"overshoot {step['overshoot']:.1%}; white balance moved {step['white_balance_degrees']:.2f}°",
    }


def cost_table(simulation: Simulation) -> Table:
    """Return each stage's cost on the target, the largest first."""
    worst, period = simulation.summary["worst_case"], 1000 / simulation.target.fps
    phases = {"each frame": worst["each_frame_ms"], "each recognition": worst["recognition_ms"]}
    costs = sorted(((ms, stage, when) for when in phases for stage, ms in phases[when].items()), reverse=True)
    rows = [[stage, when, number(ms), percent(ms / period)] for ms, stage, when in costs]
    return Table("Costs on the target", ["stage", "runs in", "ms", "of a period"], rows, 2)


def memory_table(simulation: Simulation, largest: int | None = None) -> Table:
    """Return the `largest` tables and buffers, and the sum of the rest."""
    items = simulation.memory["items"]
    shown, rest = items[:largest], items[len(items[:largest]) :]
    rows = [[item["name"], item["kind"], item["format"], *_sizes([item])] for item in shown]
    rows += [[f"{len(rest)} others", "", "", *_sizes(rest)]] if rest else []
    counted = "packed to each signal's width" if simulation.target.packed else "as the kernels allocate it"
    columns = ["name", "kind", "format", "KiB", "KiB packed"]
    note = f"The budget counts it {counted}. Scratch buffers share memory, so the peak is less than the sum."
    return Table("Memory", columns, [*rows, ["all", "", "", *_sizes(items)]], 3, note)


def simulation_verdict(simulation: Simulation) -> str:
    """Return whether the target's frame rate and memory are met; or with neither, how the loop behaved."""
    target, lines = simulation.target, []
    rate = f"{in_full(target.fps)} frames a second"
    if simulation.lateness():
        lines.append(f"It does NOT hold {rate}.")
    elif simulation.lacks_costs:
        lines.append(f"Some stages have no cost, so it is NOT known whether it holds {rate}.")
    elif target.costs_ms:
        lines.append(f"It holds {rate}.")
    if target.memory_kib:
        fits = "fits" if simulation.memory["fits"] else "does NOT fit"
        lines.append(f"It {fits} in {in_full(target.memory_kib)} KiB.")
    return " ".join(lines) or _behaviour(simulation)


def _behaviour(simulation: Simulation) -> str:
    summary = simulation.summary
    if simulation.scenario == "exposure-step" and summary["mains_hz"] and summary["exposure_settling"]:
        what, within, step = "exposure is", f"{SETTLED_EXPOSURE:.0%}", summary["exposure_settling"]
    elif simulation.scenario != "exposure-step" and summary["settling"]:
        what, within, step = "gains are", f"{SETTLED_DEGREES}°", summary["settling"]
    else:
        return f"The gains move by at most {summary['max_gain_step']:.2%} in a frame."
    if step["frames"] is None:
        return f"When the run ends, the {what} not yet within {within} of the goal. Give more --frames."
    return f"{_frames(step['frames'])} after the change, the {what} within {within} of the goal."


def _worst_case_facts(worst: dict[str, Any], fps: float) -> dict[str, str]:
    each, recognition = worst["each_frame_ms"], worst["recognition_ms"]
    if not (costs := each | recognition):
        return {}
    slowest = max(costs, key=costs.get)
    return {
        "worst case": f"{worst['frame_ms']:.1f} of {1000 / fps:.1f} ms, with every category refined",
        "costs": f"{sum(each.values()):.1f} ms a frame and {sum(recognition.values()):.1f} ms a recognition",
        "slowest stage": f"{slowest}, {costs[slowest]:.1f} ms",
        "no cost given": ", ".join(worst["without_cost"]),
    }


def _span(latency: dict[str, float]) -> str:
    form = (
        "{min:.1f} to {max:.1f} ms, {mean:.1f} on average"
        if latency["min"] < latency["max"]
        else "{min:.1f} ms"
    )
    return form.format(**latency)


def _sizes(items: list[dict[str, Any]]) -> list[str]:
    return [number(sum(item[size] for item in items) / 1024, 1) for size in ("bytes", "packed_bytes")]


def _frames(count: int | None) -> str:
    return "more frames than were run" if count is None else f"{count} frame{'s' * (count != 1)}"


def _fit_facts(fit: dict[str, Any] | None) -> dict[str, str]:
    if not fit:
        return {}
    if "interval" not in fit:
        return {"fit": "no interval meets every deadline"}
    if not fit["met"]:
        return {"fit": f"the interval must be at least {fit['interval']}, and that may not be enough"}
    return {"fit": f"the shortest interval that meets every deadline is {fit['interval']}"} | {
        f"  {name}": f"settles in {_frames(frames)}"
        + f"; at interval 1, in {_frames(fit['settling_frames_at_interval_1'][name])}" * (fit["interval"] > 1)
        for name, frames in fit["settling_frames"].items()
    }


def write_report(path: PathLike, simulation: Simulation) -> None:
    """Write the verdict, the plots over time, and the tables of cost and memory."""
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


@plot_style()
def _timeline(simulation: Simulation) -> Picture:
    panels = [_gains, _steps, _errors, _exposure, _brightness, _coverage]
    panels += [_deadlines] if simulation.target.costs_ms else []
    figure = new_figure(11, 1.8 * len(panels))
    for axes, draw in zip(figure.subplots(len(panels), sharex=True), panels, strict=True):
        draw(axes, simulation)
        axes.ticklabel_format(style="plain", useOffset=False)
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
    """Return the results by frame number. Dropped frames have none."""
    return {place: record.result for place, record in enumerate(simulation.records) if record.result}


def _gains(axes: "Axes", simulation: Simulation) -> None:
    results = _results(simulation)
    for channel, (name, colour) in enumerate(_CHANNELS.items()):
        axes.plot([record.gains[channel] for record in simulation.records], color=colour, label=name)
        axes.plot([*results], [result.gains[channel] for result in results.values()], ":", color=colour)
    axes.set_ylabel("gain")


def _steps(axes: "Axes", simulation: Simulation) -> None:
    axes.plot(np.append(np.nan, 100 * gain_steps(simulation.records)), color="0.2")
    # The line also sets the scale, on which noise of a hundredth of it does not look like unrest.
    axes.axhline(_CALM_PERCENT, color="0.5", linestyle="--", linewidth=0.8, label="steady")
    axes.set(ylabel="change of gain, %", ylim=(0, None))


def _errors(axes: "Axes", simulation: Simulation) -> None:
    results = _results(simulation)
    applied, goals = applied_lights(simulation.records)[[*results]], [r.illuminant for r in results.values()]
    axes.plot([*results], angular_error(applied, goals), color="0.2", label="from the estimate")
    if any(simulation.lights):
        axes.plot(np.array(simulation.errors, np.float64), color="tab:orange", label="from the true light")
    axes.axhline(SETTLED_DEGREES, color="0.5", linestyle="--", linewidth=0.8, label="settled")
    axes.set(ylabel="error, degrees", ylim=(0, None))


def _exposure(axes: "Axes", simulation: Simulation) -> None:
    records = simulation.records
    axes.plot([record.exposure for record in records], color="0.2", label="time × analogue gain")
    if records[0].exposure_time:
        times = np.array([record.exposure_time for record in records], np.float64)
        axes.plot(times / times[0], color="tab:purple", drawstyle="steps-mid", linewidth=0.8, label="time")
    axes.plot([record.digital_gain for record in records], color="tab:orange", label="digital gain")
    axes.set(ylabel="exposure, times", ylim=(0, 1.1 * axes.get_ylim()[1]))


def _brightness(axes: "Axes", simulation: Simulation) -> None:
    raw = np.array([record.brightness for record in simulation.records], np.float64)
    gained = raw * [record.digital_gain for record in simulation.records]
    axes.plot(raw, color="0.2", label="from the sensor")
    axes.plot(gained, color="tab:orange", linestyle="--", label="with digital gain")
    axes.set(ylabel="mean green", ylim=(0, 1.1 * axes.get_ylim()[1]))


def _coverage(axes: "Axes", simulation: Simulation) -> None:
    results = _results(simulation)
    found = [result.categories for result in results.values()]
    for i, name in enumerate(dict.fromkeys(name for categories in found for name in categories)):
        shares = [100 * each[name].coverage if name in each else np.nan for each in found]
        colour = category_colour(name, i)
        axes.plot([*results], shares, color=colour, label=f" {name}")  # a leading underscore would hide it
        engaged = [name in simulation.records[place].engaged for place in results]
        axes.fill_between([*results], 0, 100, where=engaged, color=colour, alpha=0.1, linewidth=0)
    axes.set(ylabel="coverage, %", ylim=(-2, 100))


def _deadlines(axes: "Axes", simulation: Simulation) -> None:
    records = simulation.records
    responses = np.array([record.response_ms for record in records], np.float64)
    missed = np.flatnonzero([r.missed for r in records])
    dropped = np.flatnonzero([r.dropped for r in records])
    axes.plot(responses, ".-", color="0.4", linewidth=0.6, label="finished")
    if missed.size:
        axes.plot(missed, responses[missed], ".", color="crimson", label="missed")
    if dropped.size:
        axes.plot(dropped, np.zeros(len(dropped)), "x", color="crimson", clip_on=False, label="dropped")
    axes.axhline(
        1000 / simulation.target.fps, color="crimson", linestyle="--", linewidth=0.8, label="deadline"
    )
    axes.set(ylabel="ms after exposure", ylim=(0, 1.1 * axes.get_ylim()[1]))
