"""One dataset's scores as tables."""

from typing import Any

from isp.metrics import STATISTICS
from isp.report.tables import Table, number, percent
from isp.studies.evaluation import DatasetScores
from isp.studies.scoring import WARM, Scored
from isp.studies.summaries import resolutions

_GROUPS = {
    "all": "all",
    "sensor": "{name}",
    "category": "detected: {name}",
    "detected": "detected: any",
    "warm": "detected, warm light",
}


def evaluation_tables(scores: DatasetScores) -> list[Table]:
    """Those that the dataset's lights and masks allow."""
    if not scores.frames:
        return []
    tables = [_errors(scores), _refinement(scores), _recognition(scores)]
    return [table for table in tables if table.rows] or [_detections(scores)]


def verdict(scores: DatasetScores) -> str:
    """Each estimator's mean error on all frames, the best first. Empty without measured lights."""
    overall = sorted(
        (each for each in scores.errors if each["group"] == "all"), key=lambda each: each["after"]["mean"]
    )
    parts = [
        f"{each['awb']} {number(each['after']['mean'])}°"
        + (f" ({number(each['before']['mean'])}° unrefined)" if each["unchanged"] < 1 else "")
        for each in overall
    ]
    return f"Mean error on {len(scores.measured)} frames: {', '.join(parts)}." if parts else ""


def _title(what: str, scores: DatasetScores, frames: list[Scored]) -> str:
    sizes = list(resolutions(frames))
    shown = ", ".join(sizes[:3]) + (f" and {len(sizes) - 3} other sizes" if len(sizes) > 3 else "")
    return f"{what}: {scores.name} ({scores.split}), frames of {shown}"


def _names(entry: dict[str, Any]) -> list[str]:
    return [_GROUPS[entry["group"]].format(**entry), entry["awb"], str(entry["frames"])]


def _errors(scores: DatasetScores) -> Table:
    one_sensor = len({frame.row.sensor_name for frame in scores.measured}) == 1
    rows = [
        [*_names(entry), *(f"{number(entry['before'][s])} → {number(entry['after'][s])}" for s in STATISTICS)]
        for entry in scores.errors
        if not (one_sensor and entry["group"] == "sensor")
    ]
    note = "Degrees, before → after the refinement."
    if any(entry["group"] == "warm" for entry in scores.errors):
        note += f" Warm: the true R/G is over {WARM} times that of d65_white."
    columns = ("frames", "awb", "count", "mean", "median", "trimean", "best 25%", "worst 25%")
    return Table(_title("Angular error", scores, scores.measured), columns, rows, 2, note)


def _refinement(scores: DatasetScores) -> Table:
    rows = [
        [
            *_names(entry),
            *(percent(entry[key], "+") for key in ("mean_gain", "median_gain")),
            *map(
                percent, (entry["improved"] - entry["unchanged"], entry["unchanged"], 1 - entry["improved"])
            ),
        ]
        for entry in scores.errors
        if entry["group"] != "sensor"
    ]
    columns = ("frames", "awb", "count", "Δmean", "Δmedian", "better", "same", "worse")
    note = "Δ: the share of the error that is removed. Better, same and worse are shares of the frames."
    return Table(_title("Refinement", scores, scores.measured), columns, rows, 2, note)


def _recognition(scores: DatasetScores) -> Table:
    rates = ("true_positive_rate", "false_positive_rate", "true_positive_rate_at_5_percent")
    rows = [
        [
            entry["category"],
            str(entry["positives"]),
            str(entry["negatives"]),
            *(percent(entry[r]) for r in rates),
        ]
        for entry in scores.recognition
    ]
    columns = ("category", "positives", "negatives", "true positive", "false positive", "true at 5% false")
    note = "Against the dataset's masks. The first two rates are at the model's own threshold."
    masked = [frame for frame in scores.frames if frame.coverage]
    return Table(_title("Recognition", scores, masked), columns, rows, 1, note)


def _detections(scores: DatasetScores) -> Table:
    rows = [
        [name, f"{sum(name in frame.detected() for frame in scores.frames)} of {len(scores.frames)}"]
        for name in scores.frames[0].first.categories
    ]
    note = "There is nothing to score against. Add the columns r, g and b, or masks."
    return Table(_title("Detections", scores, scores.frames), ("category", "frames"), rows, 1, note)
