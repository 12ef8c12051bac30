"""The report of `isp compare`: its tables, and Figures 2 to 4 of the paper on local colour constancy."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from isp.io.files import PathLike
from isp.io.spelling import printable
from isp.report.comparison_tables import comparison_tables
from isp.report.page import Picture, Section, plot_style, write_page
from isp.studies.comparison.results import Comparison, Scored

_COLOURS = colormaps["tab20"](np.r_[0:20:2, 1:20:2])
_MARKERS = "osD^v"


def write_report(path: PathLike, comparison: Comparison) -> None:
    features, leaders = comparison.of_kind("feature"), comparison.leaders()
    summary, *details = comparison_tables(comparison)
    pictures = [_means(features + leaders[1:]), _by_class(features, "Each feature, by class.")]
    if leaders[1:]:
        caption = "The feature and the pair that cross-validate best, and all features together."
        pictures.append(_by_class(leaders, caption))
    facts = {
        name.replace("_", " "): value for name, value in comparison.settings.items() if value is not None
    }
    sections = [
        Section("", facts, comparison.warnings, [summary._replace(note="")], pictures, verdict=summary.note),
        Section("In detail", tables=details),
    ]
    write_page(path, "Features and their combinations", sections)


@plot_style
def _means(results: list[Scored]) -> Picture:
    figure = Figure((9, 0.8 + 0.25 * len(results)))
    axes = figure.subplots()
    for y, scored in enumerate(results):
        colour = "C0" if scored.kind == "feature" else "C1"
        axes.plot(scored.interval, (y, y), colour, scored.mean_ap, y, f"{colour}o")
    axes.set_yticks(range(len(results)), [scored.name for scored in results])
    axes.set(xlabel="mean average precision", ylim=(len(results) - 0.5, -0.5))
    axes.grid(alpha=0.3)
    return Picture.of_figure(figure, "Mean AP with its 95% interval. Combinations are orange.")


@plot_style
def _by_class(results: list[Scored], caption: str) -> Picture:
    classes = list(results[0].ap)
    figure = Figure((11, 4.6))
    axes = figure.subplots()
    places, markers = np.arange(len(classes)), []
    for i, scored in enumerate(results):
        x = places + 0.7 * ((i + 0.5) / len(results) - 0.5)
        colour = _COLOURS[i % len(_COLOURS)]
        axes.vlines(
            x, *np.transpose(list(scored.ap_intervals.values())), color=colour, linewidth=0.6, alpha=0.5
        )
        markers += axes.plot(
            x, list(scored.ap.values()), _MARKERS[i % len(_MARKERS)], color=colour, markersize=4
        )
    for place in places[::2]:
        axes.axvspan(place - 0.5, place + 0.5, color="0.95", zorder=0)
    axes.set_xticks(places, [*map(printable, classes)], rotation=35, ha="right")
    axes.set(ylabel="average precision", xlim=(-0.5, len(classes) - 0.5))
    figure.legend(markers, [scored.name for scored in results], loc="outside upper center", ncols=4)
    return Picture.of_figure(figure, f"{caption} Lines are 95% intervals.")
