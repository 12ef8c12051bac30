"""The report of `isp profile`: a stacked bar, each stage's distribution, and the tables."""

from collections.abc import Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from isp.io.files import PathLike
from isp.report.page import Picture, Section, plot_style, write_page
from isp.report.profile_tables import profile_facts, profile_tables, profile_verdicts, stage_names
from isp.studies.profiling import Profile
from isp.studies.stopwatch import stage_milliseconds, total_milliseconds

_COLOURS = [colormaps[name](i) for name in ("tab20", "tab20b") for i in range(20)]
_NEAR = 3  # a budget further out than this many frames' time would squeeze the bar
_LETTER = 0.0075  # of the axis
_LABEL: dict[str, Any] = {"ha": "center", "va": "center", "bbox": {"color": "white", "alpha": 0.7, "pad": 1}}


def write_report(path: PathLike, profile: Profile, slowdowns: Sequence[str] = ()) -> None:
    problems = [*slowdowns, *profile.problems, *profile.warnings]
    pictures = [_stacked_bars(profile), _distributions(profile)]
    sections = [
        *(Section(verdict=line) for line in profile_verdicts(profile)),
        Section(facts=profile_facts(profile), problems=problems, pictures=pictures),
        Section("Figures", tables=profile_tables(profile)),
    ]
    write_page(path, "Latency per stage", sections)


@plot_style
def _stacked_bars(profile: Profile) -> Picture:
    runs, names = profile.runs, stage_names(profile.runs)
    figure = Figure((11, 1.6 + 0.45 * len(runs)))
    axes = figure.subplots()
    colours = {name: _COLOURS[i % len(_COLOURS)] for i, name in enumerate(names)}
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


@plot_style
def _distributions(profile: Profile) -> Picture:
    names, count = [*stage_names(profile.runs), "total"], len(profile.timings)
    figure = Figure((11, 1 + len(names) * (0.14 + 0.11 * count)))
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
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.grid(axis="x", color="0.9")
    budget = axes.axvline(profile.timings[0].budget_ms, color="crimson", linestyle="--")
    keys = {run["name"]: Patch(color=f"C{i}") for i, run in enumerate(profile.runs)} | {"budget": budget}
    figure.legend([*keys.values()], [*keys], loc="outside upper center", ncols=5)
    caption = "Each stage in the frames where it ran. Box: quartiles and median. Whiskers: p5 and p95."
    return Picture.of_figure(figure, caption)
