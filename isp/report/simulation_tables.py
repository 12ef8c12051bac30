"""A simulation as text, for the terminal and the report."""

from typing import Any

from firmware_sim.loop.outcome import SETTLED_DEGREES, Simulation
from isp.report.tables import Table, number, percent


def simulation_facts(simulation: Simulation) -> dict[str, object]:
    summary, target, control = simulation.summary, simulation.target, simulation.target.control
    memory, latency, step = summary["memory"], summary["latency_ms"], summary["settling"]
    budget = "" if target.memory_kib is None else f" of {target.memory_kib:g}"
    facts = {
        "input": simulation.source,
        "frames": f"{summary['frames']} ({simulation.scenario or 'a sequence'}) at {target.fps:g} a second",
        "recognition": f"interval {control.interval}{', spread' if control.spread else ''}",
        "deadlines": f"{summary['missed_deadlines']} missed, {summary['dropped_frames']} frames dropped; "
        f"load {percent(summary['load'])}, slowest frame {summary['worst_response_ms']:.1f} ms"
        if target.costs_ms
        else None,
        **_worst_case_facts(summary["worst_case"], target.fps),
        "exposure to gain": latency and _span(latency),
        "largest gain step": f"{summary['max_gain_step']:.2%} in a frame",
        "switches": ", ".join(f"{name} {count}" for name, count in summary["switches"].items()) or "none",
        "mean error": summary["mean_error"] and f"{summary['mean_error']:.2f}° from the true light",
        "settling": step
        and f"a step of {step['step_degrees']:.1f}°, within {SETTLED_DEGREES}° after "
        f"{_frames(step['frames'])}; overshoot {step['overshoot_degrees']:.2f}°",
        "memory": f"{memory['peak_bytes'] / 1024:.0f}{budget} KiB: "
        f"tables {memory['table_bytes'] / 1024:.0f}, buffers {memory['buffer_bytes'] / 1024:.0f}",
        **_fit_facts(simulation.fit),
    }
    return {name: fact for name, fact in facts.items() if fact}


def cost_table(simulation: Simulation) -> Table:
    worst, period = simulation.summary["worst_case"], 1000 / simulation.target.fps
    phases = {"each frame": worst["each_frame_ms"], "each recognition": worst["recognition_ms"]}
    costs = sorted(((ms, stage, when) for when in phases for stage, ms in phases[when].items()), reverse=True)
    rows = [[stage, when, number(ms), percent(ms / period)] for ms, stage, when in costs]
    return Table("Costs on the target", ["stage", "runs in", "ms", "of a period"], rows, 2)


def memory_table(simulation: Simulation, largest: int | None = None) -> Table:
    items = simulation.memory["items"]
    shown, rest = items[:largest], items[len(items[:largest]) :]
    rows = [[item["name"], item["kind"], item["format"], *_sizes([item])] for item in shown]
    rows += [[f"{len(rest)} others", "", "", *_sizes(rest)]] if rest else []
    counted = "packed to each signal's width" if simulation.target.packed else "as the kernels allocate it"
    columns = ["name", "kind", "format", "KiB", "KiB packed"]
    return Table(
        "Memory", columns, [*rows, ["all", "", "", *_sizes(items)]], 3, f"The budget counts it {counted}."
    )


def simulation_verdict(simulation: Simulation) -> str:
    target, lines = simulation.target, []
    if target.costs_ms:
        holds = "does NOT hold" if simulation.lateness() else "holds"
        lines.append(f"It {holds} {target.fps:g} frames a second.")
    if target.memory_kib:
        fits = "fits" if simulation.memory["fits"] else "does NOT fit"
        lines.append(f"It {fits} in {target.memory_kib:g} KiB.")
    return " ".join(lines) or "There is nothing to meet. A --target gives costs and a memory limit."


def _worst_case_facts(worst: dict[str, Any], fps: float) -> dict[str, str]:
    each, recognition = worst["each_frame_ms"], worst["recognition_ms"]
    if not (costs := each | recognition):
        return {}
    slowest = max(costs, key=costs.get)
    return {
        "worst case": f"{worst['frame_ms']:.1f} of {1000 / fps:.1f} ms, with every category refined",
        "costs": f"{sum(each.values()):.1f} ms a frame and {sum(recognition.values()):.1f} ms a recognition",
        "slowest stage": f"{slowest}, {costs[slowest]:.1f} ms",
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
    return "more frames than were run" if count is None else f"{count} frames"


def _fit_facts(fit: dict[str, Any] | None) -> dict[str, str]:
    if not fit:
        return {}
    if not fit["met"]:
        return {"fit": "no interval meets every deadline"}
    return {"fit": f"the shortest interval that meets every deadline is {fit['interval']}"} | {
        f"  {name}": f"settles in {_frames(frames)}; at interval 1, in "
        + _frames(fit["settling_frames_at_interval_1"][name])
        for name, frames in fit["settling_frames"].items()
    }
