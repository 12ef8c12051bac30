"""A profile in words and tables, for the terminal and for its report."""

from typing import Any

from isp.report.tables import Table, number, percent
from isp.studies.profiling import Profile

_TIMES = ("p50_ms", "p95_ms", "p99_ms", "max_ms")
_STATE = {"governor": "{}", "clock_mhz": "{:.0f} MHz", "temperature_c": "{:.1f} °C"}


def profile_facts(profile: Profile) -> dict[str, str]:
    first, machine = profile.timings[0], profile.machine
    mode, others = first.mode, len(first.frames) - 1
    departures = {
        "staged": mode["staged"],
        "worst case": mode["worst_case"],
        "no refinement": not mode["refine"],
        "no preview": not mode["preview"],
    }
    facts = {
        "input": first.frames[0].name + (f" and {others} more" if others else ""),
        "frames": f"{len(first.laps)} of {mode['size']} {mode['format']}",
        "mode": ", ".join([mode["awb"], f"model {mode['model']}", *filter(departures.get, departures)]),
        "machine": "{cpu}, {architecture}, {cores} cores, {system}".format(**machine),
        "board": machine["board"],
        **{when: _state(state) for when, state in profile.board_state.items()},
    }
    return {name: value for name, value in facts.items() if value}


def profile_verdicts(profile: Profile) -> list[str]:
    """For each run, whether it fits and where the time goes."""
    lines, budget = [], profile.timings[0].budget_ms
    for run in profile.runs:
        total, mode = run["total"], run["mode"]
        slowest = next(stage for stage in run["stages"] if stage["name"] == run["slowest_stage"])
        partly = run["meets_budget"] and mode["refine"] and not mode["worst_case"]
        lines.append(
            f"{run['name'] if len(profile.runs) > 1 else 'It'} "
            f"{'fits' if run['meets_budget'] else 'does NOT fit'} {profile.fps:g} frames a second"
            f"{' on these frames (see --worst-case)' * partly}: "
            f"p95 is {total['p95_ms']:.2f} of {budget:.2f} ms. The slowest stage is {slowest['name']}, "
            f"{slowest['p50_ms']:.2f} of a median {total['p50_ms']:.2f} ms."
        )
    return lines


def _state(state: dict[str, Any]) -> str:
    parts = [form.format(state[key]) for key, form in _STATE.items() if state[key] is not None]
    if state["throttling"] is not None:
        parts += state["throttling"] or ["not throttled"]
    return ", ".join(parts)


def profile_tables(profile: Profile) -> list[Table]:
    """One for each backend and precision and, where there are several, their medians side by side."""
    tables = [_latencies(run) for run in profile.runs]
    return [*tables, _side_by_side(profile.runs)] if len(tables) > 1 else tables


def stage_names(runs: list[dict[str, Any]]) -> list[str]:
    """Those of all runs, in the pipeline's order."""
    fullest_first = sorted((run["stages"] for run in runs), key=len, reverse=True)
    return list(dict.fromkeys(stage["name"] for stages in fullest_first for stage in stages))


def _latencies(run: dict[str, Any]) -> Table:
    rows = [
        [
            stage["name"],
            *(number(stage[key], 3) for key in _TIMES),
            percent(stage["budget_share"]),
            str(stage["frames"]),
            f"{stage['output_bytes']:,}" if stage.get("output_bytes") else "",
        ]
        for stage in (*run["stages"], run["total"])
    ]
    held, peak = (run["memory"][key] / 1e6 for key in ("held_bytes", "peak_bytes"))
    note = (
        f"Frames over budget: {run['frames_over_budget']}. Holds {held:.1f} MB, {peak:.1f} MB at its peak. "
        f"Apart: compiling {run['compile_ms']:.0f} ms, warm-up {run['warm_up_ms']:.0f} ms."
    )
    columns = ("stage", "p50", "p95", "p99", "max", "budget", "frames", "output bytes")
    return Table(f"Milliseconds on {run['name']}", columns, rows, 1, note)


def _side_by_side(runs: list[dict[str, Any]]) -> Table:
    medians = [{stage["name"]: stage["p50_ms"] for stage in (*run["stages"], run["total"])} for run in runs]
    rows = [[name, *(number(run.get(name), 3) for run in medians)] for name in (*stage_names(runs), "total")]
    return Table("Median milliseconds", ("stage", *(run["name"] for run in runs)), rows)
