"""The tables and the report of `isp vary`, with white points, yield curves and the tolerances' effects."""

from typing import Any

import numpy as np

from isp.io.files import PathLike
from isp.io.spelling import printable
from isp.report.page import Picture, Section, new_figure, plot_style, show_percent, write_page
from isp.report.tables import Table, in_full, number, percent, plain, setting
from isp.report.variation_verdict import verdict
from isp.studies.variation.rendering import MEASURES
from isp.studies.variation.results import Variation
from isp.studies.variation.tiers import TIERS
from isp.studies.variation.traits import TRAITS
from isp.studies.variation.trial import UnitScores

ILLUSTRATIVE = "Illustrative: the built-in tolerances are round figures, not measurements. Give your own."
LABELS = {
    "error": "angular error, °",
    "reproduction_error": "reproduction error, °",
    "delta_e": "ΔE2000 from the chart",
    "mismatch": "ΔE2000 from the golden unit",
}


_SIZE = 3.6, 3.2
_MOST_NAMED = 3
_MEASURE_COLUMNS = "error °", "reproduction °", "ΔE2000", "mismatch"
_MISMATCHES = "mismatch", "mismatch_white_point", "mismatch_per_unit"  # by tier


def variation_facts(variation: Variation) -> dict[str, str]:
    """Return the units, the tolerances and the pipeline's options as text."""
    tolerances = ", ".join(f"{name} {value:.3g}" for name, value in variation.tolerances.deviations.items())
    settings = ", ".join(
        f"{name} {setting(value)}" for name, value in variation.settings.items() if name != "awb"
    )
    return {
        "study": f"{variation.description}, on {variation.shots} shots",
        "golden unit": variation.golden,
        "tolerances" if variation.drawn_from else "measured": tolerances or "none",
        "pipeline": settings,
    }


def variation_tables(variation: Variation) -> list[Table]:
    """Return those of the study's tables that have rows."""
    tables = [_yields, _cheaper, _scenes, _errors, _white_points, _influence, _units, _outliers]
    return [table for make in tables if (table := make(variation)).rows]


def _deciding(variation: Variation) -> str:
    variant = variation.variants[variation.deciding[0]]
    return f"{variant.awb} {'refined' if variant.refine else 'unrefined'}"


def _names(summary: dict[str, Any]) -> list[str]:
    return [summary["awb"], summary["calibration"], setting(summary["refine"])]


def _interval(summary: dict[str, Any]) -> str:
    return " to ".join(map(percent, summary["yield_interval"]))


def _by_estimator(variation: Variation) -> list[dict[str, Any]]:
    return [each for awb in variation.settings["awb"] for each in variation.summaries if each["awb"] == awb]


def _yields(variation: Variation) -> Table:
    rows = [
        [
            *_names(each),
            f"{each['passed']} of {len(variation.sound)}",
            percent(each["yield"]),
            _interval(each),
            *map(str, variation.costs[each["calibration"]].values()),
        ]
        for each in _by_estimator(variation)
    ]
    limits = " and ".join(
        f"{name} at most {in_full(limit)} ({LABELS[name]})" for name, limit in variation.budget.items()
    )
    note = f"Budget: mean {limits}. Shots and bytes are each unit's." + (
        f" {ILLUSTRATIVE}" if variation.illustrative else ""
    )
    columns = "awb", "calibration", "refined", "within budget", "yield", "95% interval", "shots", "bytes"
    return Table("Yield (illustrative)" if variation.illustrative else "Yield", columns, rows, 3, note)


def _cheaper(variation: Variation) -> Table:
    rows = [
        [
            *_names(each),
            setting(each["daylight"]),
            f"{each['passed']} of {len(variation.sound)}",
            *(number(each[name]) for name in MEASURES),
        ]
        for each in variation.cheaper
    ]
    columns = "awb", "calibration", "refined", "daylight", "within budget", *_MEASURE_COLUMNS
    note = "Units may agree with each other and still be wrong: compare the errors with those below."
    return Table("Reaching the yield with less", columns, rows, 4, note)


def _scenes(variation: Variation) -> Table:
    groups = variation.scenes["groups"]
    rows = [[name, each["decision"], *map(str, each["passed"])] for name, each in groups.items()]
    note = f"How many of {len(variation.sound)} units are within the budget, with {_deciding(variation)}."
    return Table(
        "On some scenes alone", ("scenes", "decision", *TIERS), rows if len(rows) > 1 else [], 2, note
    )


def _errors(variation: Variation) -> Table:
    rows = [
        [
            *_names(each),
            *(f"{number(each[name]['mean'])} ± {number(each[name]['sd'])}" for name in MEASURES),
            percent(each["same_detection"]),
        ]
        for each in _by_estimator(variation)
    ]
    note = (
        "Mean ± standard deviation over units. ΔE2000 is from a ColorChecker's published colours, mismatch "
        "from the golden unit's rendering of it. Stable: shots recognised as the golden unit recognises them."
    )
    columns = "awb", "calibration", "refined", *_MEASURE_COLUMNS, "stable"
    return Table("Errors", columns, rows, 3, note)


def _white_points(variation: Variation) -> Table:
    red, blue, angle = variation.white_points.values()
    rows = [
        [name, percent(spread["sd"]), *(percent(np.expm1(spread[end]), "+") for end in ("min", "max"))]
        for name, spread in (("R/G", red), ("B/G", blue))
    ]
    note = (
        f"The angle to the golden unit's is {angle['mean']:.2f}° on average and {angle['max']:.2f}° at most."
    )
    return Table("White points", ("ratio", "standard deviation", "lowest", "highest"), rows, 1, note)


def _influence(variation: Variation) -> Table:
    rows = [
        [
            each["tolerance"],
            plain(variation.tolerances.deviations[each["tolerance"]]),
            *(number(each[key]) for key in ("white_angle", *_MISMATCHES)),
        ]
        for each in variation.influence
    ]
    columns = "tolerance", "deviation", "white point °", "mismatch, golden", *TIERS[1:]
    note = f"Each alone at ±1 standard deviation, RMS, with {_deciding(variation)}."
    return Table("Which tolerance matters most", columns, rows, 1, note)


def _units(variation: Variation) -> Table:
    """Return a row for every measured unit, or for the worst of those that were drawn."""
    variants = variation.deciding
    shown = [name for name in MEASURES if name in ("error", "mismatch", *variation.budget)]
    passes = dict(zip(variation.units, variation.passes[:, variants].tolist(), strict=True))
    rows = [
        [
            unit.name + " (broken)" * (unit.name in variation.broken),
            *([_main_cause(variation, unit)] if variation.drawn_from else []),
            *(percent(np.expm1(ratio), "+") for ratio in unit.deviation.white),
            *(" → ".join(map(number, unit.means[name][variants])) for name in shown),
            " → ".join(map(setting, passes[unit])),
        ]
        for unit in (variation.worst if variation.drawn_from else variation.ranked)
    ]
    names = ["unit", "main cause"] if variation.drawn_from else ["unit"]
    columns = (
        *names,
        "R/G",
        "B/G",
        *(_MEASURE_COLUMNS[MEASURES.index(name)] for name in shown),
        "within budget",
    )
    note = (
        f"Golden → white-point → per-unit, with {_deciding(variation)}. "
        f"The worst {next(iter(variation.budget))} comes first."
    )
    return Table("Worst units" if variation.drawn_from else "Units", columns, rows, len(names), note)


def _main_cause(variation: Variation, unit: UnitScores) -> str:
    """Return the draw that does most to the mismatch. The furthest may be of a harmless tolerance."""
    effects = {each["tolerance"]: each["mismatch"] for each in variation.influence}
    draws = [
        (abs(value) * effects.get(name, 0), f"{name} {channel}".strip() + f" {value:+.1f}σ")
        for name, values in unit.draw.items()
        for channel, value in zip("RGB" if len(values) == 3 else " ", values, strict=True)
    ]
    return max(draws, default=(0, "-"))[1]


def _outliers(variation: Variation) -> Table:
    values = {
        unit.name: unit.deviation.traits() for unit in variation.units if unit.name in variation.outliers
    }
    rows = [
        [
            name,
            setting(name in variation.broken),
            ", ".join(f"{_trait(trait, values[name])} ({score:+.1f}σ)" for trait, score in traits.items()),
        ]
        for name, traits in variation.outliers.items()
    ]
    note = (
        "Against the golden unit, and in robust standard deviations from the median. "
        "None counts in the tolerances, and a broken one does not count in the yield."
    )
    return Table("Outliers", ("unit", "broken", "stands out in"), rows, 3, note)


def _trait(name: str, values: dict[str, Any]) -> str:
    value, form = values[name], TRAITS[name].form
    if form == "ratio":
        return f"{name} {percent(np.expm1(value), '+')}"
    return f"{name} {value}" if form == "count" else f"{name} {value:+.3g}"


def write_report(path: PathLike, variation: Variation) -> None:
    """Write the decision, the plots and the tables."""
    facts = variation_facts(variation)
    sections = [
        Section("", facts, variation.problems, verdict=verdict(variation), notes=variation.notes),
        Section(pictures=[*plots(variation).values()]),
        Section(tables=variation_tables(variation)),
    ]
    write_page(path, "Sensor-to-sensor variation", sections)


def plots(variation: Variation) -> dict[str, Picture]:
    """Return the report's pictures, by name."""
    pictures = {"white-points": _white_point_plot(variation)}
    if variation.influence:
        pictures["tolerances"] = _influence_plot(variation)
    for awb in variation.settings["awb"]:
        for measure in dict.fromkeys([*variation.budget, "error", "delta_e", "mismatch"]):
            pictures[f"{awb}-{measure}"] = _yield_curves(variation, awb, measure)
    return pictures


@plot_style()
def _white_point_plot(variation: Variation) -> Picture:
    figure = new_figure(*_SIZE)
    axes = figure.subplots()
    points = {unit.name: np.expm1(unit.deviation.white) for unit in variation.units}
    passes, places = variation.passes[:, variation.deciding[0]], np.array([*points.values()])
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
        show_percent(axis)
    figure.legend(loc="outside upper center", ncols=3, handletextpad=0, columnspacing=1)
    return Picture.of_figure(figure, "White points, and the budget on the golden calibration.")


@plot_style()
def _influence_plot(variation: Variation) -> Picture:
    figure = new_figure(*_SIZE)
    axes = figure.subplots()
    rows = np.arange(len(variation.influence))
    for i, (key, label) in enumerate(zip(_MISMATCHES, TIERS, strict=True)):
        axes.barh(rows + 0.28 * (i - 1), [each[key] for each in variation.influence], 0.28, label=label)
    axes.set_yticks(rows, [each["tolerance"] for each in variation.influence])
    axes.invert_yaxis()
    axes.set(xlabel=LABELS["mismatch"])
    figure.legend(loc="outside upper center", ncols=3, columnspacing=1, handlelength=1)
    return Picture.of_figure(figure, "One standard deviation of each tolerance alone, by calibration.")


@plot_style()
def _yield_curves(variation: Variation, awb: str, measure: str) -> Picture:
    figure = new_figure(*_SIZE)
    axes = figure.subplots()
    values = np.sort(variation.values(measure), axis=0)
    shares = np.arange(len(values) + 1) / len(values)
    for variant, column in zip(variation.variants, values.T, strict=True):
        if variant.awb == awb:
            style = f"C{TIERS.index(variant.calibration)}{'-' if variant.refine else '--'}"
            label = variant.calibration if variant.refine == variation.variants[-1].refine else None
            axes.step([column[0], *column], shares, style, where="post", linewidth=1.2, label=label)
    if measure in variation.budget:
        axes.axvline(variation.budget[measure], color="grey", linewidth=1)
        axes.axhline(variation.min_yield, color="grey", linewidth=1)
    axes.set(ylim=(0, 1.01), xlabel=f"a unit's mean {LABELS[measure]}", ylabel="units within it")
    show_percent(axes.yaxis)
    figure.legend(loc="outside upper center", ncols=3, columnspacing=1, handlelength=1)
    lines = " Grey: the budget and the yield that is needed." if measure in variation.budget else ""
    return Picture.of_figure(
        figure, f"The yield at every limit on {measure}, with {awb}. Dashed: unrefined.{lines}"
    )
