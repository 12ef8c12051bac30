"""The report of `isp vary`: its tables, the white points, the yield curves and the tolerances' effects."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from isp.io.files import PathLike
from isp.io.spelling import printable
from isp.report.page import Picture, Section, plot_style, write_page
from isp.report.variation_tables import LABELS, variation_facts, variation_tables, verdict, way_name
from isp.studies.variation.results import Variation
from isp.studies.variation.trial import CALIBRATIONS

_SIZE = 3.6, 3.2
_MOST_NAMED = 3


def write_report(path: PathLike, variation: Variation) -> None:
    facts = variation_facts(variation)
    sections = [
        Section("", facts, variation.problems, verdict=verdict(variation), notes=variation.notes),
        Section(pictures=[*plots(variation).values()]),
        Section(tables=variation_tables(variation)),
    ]
    write_page(path, "Sensor-to-sensor variation", sections)


def plots(variation: Variation) -> dict[str, Picture]:
    """The report's pictures, by name."""
    pictures = {"white-points": _white_points(variation)}
    if variation.influence:
        pictures["tolerances"] = _influence(variation)
    for awb in variation.settings["awb"]:
        for measure in dict.fromkeys([*variation.budget, "error", "delta_e", "mismatch"]):
            pictures[f"{awb}-{measure}"] = _yield_curves(variation, awb, measure)
    return pictures


@plot_style
def _white_points(variation: Variation) -> Picture:
    figure = Figure(_SIZE)
    axes = figure.subplots()
    points = {unit.name: np.expm1(unit.deviation.white) for unit in variation.units}
    passes, places = variation.passes[:, variation.shipped], np.array([*points.values()])
    axes.plot(*places[passes].T, "C0o", markersize=3, label="within budget")
    axes.plot(*places[~passes].T, "C3x", markersize=4, label="over")
    axes.plot(0, 0, "k+", markersize=12, label="golden")
    for name in [*dict.fromkeys([*variation.outliers, *(unit.name for unit in variation.worst)])][
        :_MOST_NAMED
    ]:
        side = "right" if points[name][0] > np.mean(axes.get_xlim()) else "left"
        axes.annotate(
            printable(name)[:24], points[name], (0, 4), textcoords="offset points", fontsize=7, ha=side
        )
    axes.margins(0.1)
    axes.locator_params(nbins=5)
    axes.set(xlabel="R/G against the golden unit", ylabel="B/G")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=3, handletextpad=0, columnspacing=1)
    return Picture.of_figure(figure, "White points, and the budget on the golden calibration.")


@plot_style
def _influence(variation: Variation) -> Picture:
    figure = Figure(_SIZE)
    axes = figure.subplots()
    rows = np.arange(len(variation.influence))
    for i, (key, label) in enumerate(zip(("mismatch", "mismatch_per_unit"), CALIBRATIONS, strict=True)):
        axes.barh(rows + 0.4 * i - 0.2, [each[key] for each in variation.influence], 0.4, label=label)
    axes.set_yticks(rows, [each["tolerance"] for each in variation.influence])
    axes.invert_yaxis()
    axes.set(xlabel=LABELS["mismatch"])
    figure.legend(loc="outside upper center", ncols=2)
    return Picture.of_figure(figure, "One standard deviation of each tolerance alone, by calibration.")


@plot_style
def _yield_curves(variation: Variation, awb: str, measure: str) -> Picture:
    figure = Figure(_SIZE)
    axes = figure.subplots()
    values = np.sort(variation.values(measure), axis=0)
    shares = np.arange(len(values) + 1) / len(values)
    for way, column in zip(variation.ways, values.T, strict=True):
        if way.awb == awb:
            style = f"C{CALIBRATIONS.index(way.calibration)}{'-' if way.refine else '--'}"
            axes.step([column[0], *column], shares, style, where="post", linewidth=1.2, label=way_name(way))
    if measure in variation.budget:
        axes.axvline(variation.budget[measure], color="grey", linewidth=1)
        axes.axhline(variation.min_yield, color="grey", linewidth=1)
    axes.set(ylim=(0, 1.01), xlabel=f"a unit's mean {LABELS[measure]}", ylabel="units within it")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=2, columnspacing=1)
    lines = " Grey: the budget and the yield that is needed." if measure in variation.budget else ""
    return Picture.of_figure(figure, f"The yield at every limit on {measure}, with {awb}.{lines}")
