"""A variation study as text."""

from typing import Any

import numpy as np

from isp.report.tables import Table, number, percent
from isp.studies.variation.results import Variation
from isp.studies.variation.trial import MEASURES, UnitScores, Way

ILLUSTRATIVE = "Illustrative: the built-in tolerances are round figures, not measurements. Give your own."
LABELS = {
    "error": "angular error, °",
    "reproduction_error": "reproduction error, °",
    "delta_e": "ΔE2000 from the chart",
    "mismatch": "ΔE2000 from the golden unit",
}


def variation_facts(variation: Variation) -> dict[str, str]:
    tolerances = ", ".join(f"{name} {value:.3g}" for name, value in variation.tolerances.deviations.items())
    settings = ", ".join(f"{name} {value}" for name, value in variation.settings.items() if name != "awb")
    return {
        "study": f"{variation.description}, on {variation.shots} shots",
        "golden unit": variation.golden,
        "tolerances" if variation.drawn_from else "measured": tolerances or "none",
        "pipeline": settings,
    }


def variation_tables(variation: Variation) -> list[Table]:
    tables = [_yields, _errors, _white_points, _influence, _worst, _outliers]
    return [table for make in tables if (table := make(variation)).rows]


def way_name(way: Way) -> str:
    return f"{way.calibration}, {'refined' if way.refine else 'unrefined'}"


def _names(summary: dict[str, Any]) -> list[str]:
    return [summary["awb"], summary["calibration"], "yes" if summary["refine"] else "no"]


def _by_estimator(variation: Variation) -> list[dict[str, Any]]:
    return [each for awb in variation.settings["awb"] for each in variation.summaries if each["awb"] == awb]


def _yields(variation: Variation) -> Table:
    rows = [
        [
            *_names(each),
            f"{each['passed']} of {len(variation.units)}",
            percent(each["yield"]),
            " to ".join(map(percent, each["yield_interval"])),
        ]
        for each in _by_estimator(variation)
    ]
    limits = " and ".join(
        f"{name} at most {limit:g} ({LABELS[name]})" for name, limit in variation.budget.items()
    )
    note = f"Budget: mean {limits}." + (f" {ILLUSTRATIVE}" if variation.illustrative else "")
    columns = "awb", "calibration", "refined", "within budget", "yield", "95% interval"
    return Table("Yield (illustrative)" if variation.illustrative else "Yield", columns, rows, 3, note)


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
    columns = "awb", "calibration", "refined", "error °", "reproduction °", "ΔE2000", "mismatch", "stable"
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
            f"{variation.tolerances.deviations[each['tolerance']]:g}",
            *(number(each[key]) for key in ("white_angle", "mismatch", "mismatch_per_unit")),
        ]
        for each in variation.influence
    ]
    columns = "tolerance", "deviation", "white point °", "mismatch, golden", "mismatch, per-unit"
    note = f"Each alone at ±1 standard deviation, RMS, with {variation.ways[0].awb} refined."
    return Table("Which tolerance matters most", columns, rows, 1, note)


def _worst(variation: Variation) -> Table:
    rows = [
        [
            unit.name,
            *([_furthest_draw(unit)] if variation.drawn_from else []),
            *(percent(np.expm1(ratio), "+") for ratio in unit.deviation.white),
            *(number(unit.means[name][variation.shipped]) for name in MEASURES),
        ]
        for unit in variation.worst
    ]
    names = ["unit", "furthest draw"] if variation.drawn_from else ["unit"]
    columns = *names, "R/G", "B/G", "error °", "reproduction °", "ΔE2000", "mismatch"
    note = (
        f"By {next(iter(variation.budget))}, with {variation.ways[0].awb} refined on the golden calibration."
    )
    return Table("Worst units", columns, rows, len(names), note)


def _furthest_draw(unit: UnitScores) -> str:
    draws = [
        (abs(value), f"{name} {channel}".strip() + f" {value:+.1f}σ")
        for name, values in unit.draw.items()
        for channel, value in zip("RGB" if len(values) == 3 else " ", values, strict=True)
    ]
    return max(draws, default=(0, "-"))[1]


def _outliers(variation: Variation) -> Table:
    rows = [
        [name, ", ".join(f"{trait} {score:+.1f}σ" for trait, score in traits.items())]
        for name, traits in variation.outliers.items()
    ]
    note = "Robust standard deviations from the median. They count in the yield, but not in the tolerances."
    return Table("Outliers", ("unit", "stands out in"), rows, 2, note)
