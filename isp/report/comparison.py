"""The tables and the report of `isp compare`, with Figures 2 to 4 of the paper on local colour constancy."""

from collections.abc import Iterator

import numpy as np

from isp.io.files import PathLike
from isp.io.spelling import printable
from isp.report.page import Picture, Section, new_figure, plot_style, write_page
from isp.report.tables import Table, number
from isp.studies.comparison.results import Comparison, Scored

_MARKERS = "osD^v"


def comparison_tables(comparison: Comparison) -> Iterator[Table]:
    """Yield the tables. The first numbers the features, and the others' columns use those numbers."""
    features = comparison.of_kind("feature")
    numbers = {scored.name: str(i) for i, scored in enumerate(features, 1)}
    combined = [scored for scored in comparison.leaders() if scored.kind != "feature"]

    def short(scored: Scored) -> str:
        return (
            scored.name
            if scored.kind in ("product", "mkl")
            else "×".join(map(numbers.__getitem__, scored.features))
        )

    chosen = comparison.chosen
    yield Table(
        "Mean average precision on {test} test images, with {words} words".format(**comparison.settings),
        ["", "kernel", "mean AP", "95% interval", "cross-validated", "ms"],
        [
            [
                short(scored) if scored.kind in ("feature", "pair") else "all",
                scored.name,
                number(scored.mean_ap, 3),
                "{:.3f} to {:.3f}".format(*scored.interval),
                number(scored.cross_validated, 3),
                number(scored.milliseconds, 1),
            ]
            for scored in features + combined
        ],
        labels=2,
        note=f"Cross-validation on train chooses {chosen.name}: mean AP {chosen.mean_ap:.3f} on test.",
    )
    yield Table(
        "Average precision by class",
        ["class", *map(short, features + combined)],
        [[label, *(number(s.ap[label], 3) for s in features + combined)] for label in comparison.classes],
    )
    if combined:
        mean_ap = {s.features[:1] + s.features[-1:]: s.mean_ap for s in comparison.of_kind("feature", "pair")}
        yield Table(
            "Products of two kernels; each alone on the diagonal",
            ["", "feature", *numbers.values()],
            [[i, a, *(number(mean_ap.get((a, b)), 3) for b in numbers)] for a, i in numbers.items()],
            labels=2,
        )
        weights = comparison.results["mkl"].weights or {}
        yield Table(
            "MKL's weights",
            ["class", *numbers.values()],
            [[label, *map(number, by_feature.values())] for label, by_feature in weights.items()],
        )


def write_report(path: PathLike, comparison: Comparison) -> None:
    """Write the tables, with plots of the mean and of each class."""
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


@plot_style()
def _means(results: list[Scored]) -> Picture:
    figure = new_figure(9, 0.8 + 0.25 * len(results))
    axes = figure.subplots()
    for y, scored in enumerate(results):
        colour = "C0" if scored.kind == "feature" else "C1"
        axes.plot(scored.interval, (y, y), colour, scored.mean_ap, y, f"{colour}o")
    axes.set_yticks(range(len(results)), [scored.name for scored in results])
    axes.set(xlabel="mean average precision", ylim=(len(results) - 0.5, -0.5))
    axes.grid(alpha=0.3)
    return Picture.of_figure(figure, "Mean AP with its 95% interval. Combinations are orange.")


@plot_style()
def _by_class(results: list[Scored], caption: str) -> Picture:
    from matplotlib import colormaps

    classes, palette = list(results[0].ap), colormaps["tab20"](np.r_[0:20:2, 1:20:2])
    figure = new_figure(11, 4.6)
    axes = figure.subplots()
    places, markers = np.arange(len(classes)), []
    for i, scored in enumerate(results):
        x = places + 0.7 * ((i + 0.5) / len(results) - 0.5)
        colour = palette[i % len(palette)]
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
