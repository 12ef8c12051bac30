"""The tables and the report of `isp profile`, with a stacked bar and each stage's distribution."""

from collections.abc import Sequence
from typing import Any

from isp.io.files import PathLike
from isp.report.page import Picture, Section, new_figure, plot_style, write_page
from isp.report.tables import Table, in_full, number, percent, setting
from isp.studies.profiling import Profile
from isp.studies.profiling.timing import stage_milliseconds, total_milliseconds

_TIMES = ("p50_ms", "p95_ms", "p99_ms", "max_ms")
_STATE = {"governor": "{}", "clock_mhz": "{:.0f} MHz", "temperature_c": "{:.1f} °C"}
_NEAR = 3  # a budget further out than this many frames' time would squeeze the bar
_LETTER = 0.0075  # of the axis
_LABEL: dict[str, Any] = {"ha": "center", "va": "center", "bbox": {"color": "white", "alpha": 0.7, "pad": 1}}


def profile_facts(profile: Profile) -> dict[str, str]:
    """Return the input, the mode and the machine as text."""
    first, machine = profile.timings[0], profile.machine
    mode, others = first.mode, len(first.frames) - 1
    facts = {
        "input": first.frames[0].name + (f" and {others} more" if others else ""),
        "frames": f"{len(first.laps)} of {mode['size']} {mode['format']}",
        "mode": mode_text(mode),
        "machine": "{cpu}, {architecture}, {cores} cores, {system}".format(**machine),
        "board": machine["board"],
        **{when: _state(state) for when, state in profile.board_state.items()},
    }
    return {name: value for name, value in facts.items() if value}


def mode_text(mode: dict[str, Any]) -> str:
    """Return the estimator, the model, and the options that are not the usual ones."""
    departures = {
        "staged": mode["staged"],
        "worst case": mode["worst_case"],
        "no refinement": not mode["refine"],
        "no preview": not mode["preview"],
        **{f"{name} {setting(mode[name])}": True for name in ("skip", "stages") if name in mode},
    }
    return ", ".join([mode["awb"], f"model {mode['model']}", *filter(departures.get, departures)])


def profile_verdicts(profile: Profile) -> list[str]:
    """Return a line for each run on whether it fits the budget and where the time goes."""
    lines, budget = [], profile.timings[0].budget_ms
    for run in profile.runs:
        total = run["total"]
        slowest = next(stage for stage in run["stages"] if stage["name"] == run["slowest_stage"])
        lines.append(
            f"{_fit(run, profile, budget)} The slowest stage is {slowest['name']}, "
            f"{slowest['p50_ms']:.2f} of a median {total['p50_ms']:.2f} ms."
        )
    return lines


def _fit(run: dict[str, Any], profile: Profile, budget: float) -> str:
    """Return whether a run fits the budget. Where only other work has broken it, that is left open."""
    several, mode, own = len(profile.runs) > 1, run["mode"], run["undisturbed_p95_ms"]
    rate = f"{in_full(profile.fps)} frames a second"
    p95 = f"p95 is {run['total']['p95_ms']:.2f} of {budget:.2f} ms"
    waits = f"{own:.2f} ms without the waits for the processor"
    if not run["meets_budget"] and own <= budget:
        return (
            f"Other work disturbed the timing{(' of ' + run['name']) * several}: {p95}, but {waits}. "
            f"Measure on a quiet machine to see whether it keeps up with {rate}."
        )
    partly = run["meets_budget"] and not mode["worst_case"]
    verdict = f"{run['name'] if several else 'It'} {'fits' if run['meets_budget'] else 'does NOT fit'} {rate}"
    disturbance = f" Other work disturbed the timing: it is {waits}." * run["disturbed"]
    return f"{verdict}{' on these frames' * partly}: {p95}.{disturbance}"


def _state(state: dict[str, Any]) -> str:
    parts = [form.format(state[key]) for key, form in _STATE.items() if state[key] is not None]
    if state["throttling"] is not None:
        parts += state["throttling"] or ["not throttled"]
    return ", ".join(parts)


def profile_tables(profile: Profile) -> list[Table]:
    """Return a table for each run and, where there are several, their medians side by side."""
    tables = [_latencies(run) for run in profile.runs]
    return [*tables, _side_by_side(profile.runs)] if len(tables) > 1 else tables


def stage_names(runs: list[dict[str, Any]]) -> list[str]:
    """Return the stages of all runs, in the pipeline's order."""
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


def write_report(path: PathLike, profile: Profile, slowdowns: Sequence[str] = ()) -> None:
    """Write the verdicts, plots and tables. `slowdowns` are those against a baseline."""
    problems = [*slowdowns, *profile.problems, *profile.warnings]
    pictures = [_stacked_bars(profile), _distributions(profile)]
    sections = [
        *(Section(verdict=line) for line in profile_verdicts(profile)),
        Section(facts=profile_facts(profile), problems=problems, pictures=pictures),
        Section("Figures", tables=profile_tables(profile)),
    ]
    write_page(path, "Latency per stage", sections)


@plot_style()
def _stacked_bars(profile: Profile) -> Picture:
    from matplotlib import colormaps
    from matplotlib.patches import Patch

    palette = [colormaps[name](i) for name in ("tab20", "tab20b") for i in range(20)]
    runs, names = profile.runs, stage_names(profile.runs)
    figure = new_figure(11, 1.6 + 0.45 * len(runs))
    axes = figure.subplots()
    colours = {name: palette[i % len(palette)] for i, name in enumerate(names)}
    longest, budget = max(run["total"]["mean_ms"] for run in runs), profile.timings[0].budget_ms
    shows_budget = budget < _NEAR * longest
    reach = 1.1 * max(longest, budget * shows_budget)
    for place, run in enumerate(runs):
        left = 0
        for stage in run["stages"]:
            axes.barh(place, stage["mean_ms"], left=left, color=colours[stage["name"]])
            if stage["mean_ms"] > reach * _LETTER * (len(stage["name"]) + 2):
                axes.text(left + stage["mean_ms"] / 2, place, stage["name"], **_LABEL)
            left += stage["mean_ms"]
        axes.text(left, place, f" {left:.2f} ms", verticalalignment="center")
    axes.set_yticks(range(len(runs)), [run["name"] for run in runs])
    axes.set(xlabel="milliseconds", xlim=(0, reach))
    axes.invert_yaxis()
    axes.axvline(budget, color="crimson", linestyle="--")
    patches = [Patch(color=colour) for colour in colours.values()]
    figure.legend(patches, names, loc="outside lower center", ncols=8)
    mark = "Dashed: the budget." if shows_budget else f"The budget, {budget:.1f} ms, is far to the right."
    return Picture.of_figure(figure, f"Mean time of each stage. {mark}")


@plot_style()
def _distributions(profile: Profile) -> Picture:
    from matplotlib.patches import Patch

    names, count = [*stage_names(profile.runs), "total"], len(profile.timings)
    figure = new_figure(11, 1 + len(names) * (0.14 + 0.11 * count))
    axes = figure.subplots()
    for i, timing in enumerate(profile.timings):
        times = stage_milliseconds(timing.laps) | {"total": total_milliseconds(timing.laps)}
        line = {"color": f"C{i}"}
        axes.boxplot(
            [values[values > 0] for values in times.values()],
            positions=[names.index(name) + (i - (count - 1) / 2) * 0.8 / count for name in times],
            widths=0.6 / count,
            whis=(5, 95),
            orientation="horizontal",
            manage_ticks=False,
            flierprops={"marker": ".", "markersize": 3, "markeredgecolor": f"C{i}"},
            boxprops=line,
            whiskerprops=line,
            capprops=line,
            medianprops=line,
        )
    axes.set_yticks(range(len(names)), names)
    axes.set(xscale="log", xlabel="milliseconds", ylim=(len(names) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(lambda value, _: in_full(value))
    axes.xaxis.set_minor_formatter("")
    axes.grid(axis="x", color="0.9")
    budget = axes.axvline(profile.timings[0].budget_ms, color="crimson", linestyle="--")
    keys = {run["name"]: Patch(color=f"C{i}") for i, run in enumerate(profile.runs)} | {"budget": budget}
    figure.legend([*keys.values()], [*keys], loc="outside upper center", ncols=5)
    caption = "Each stage in the frames where it ran. Box: quartiles and median. Whiskers: p5 and p95."
    return Picture.of_figure(figure, caption)
