"""The tables and the report of `isp evaluate`, with error curves and the worst frames."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from isp.io.files import PathLike
from isp.io.spelling import printable
from isp.metrics import STATISTICS
from isp.report.page import Picture, Section, new_figure, plot_style, show_percent, write_page
from isp.report.pulls import CAPTION
from isp.report.tables import Table, in_full, number, percent
from isp.studies.accuracy_baseline import TOLERANCE, Change
from isp.studies.batch import light_errors
from isp.studies.evaluation import HARM, WARM, DatasetScores, Evaluation, Scored, errors_of, resolutions

_GROUPS = {
    "all": "all",
    "sensor": "{name}",
    "category": "detected: {name}",
    "detected": "detected: any",
    "warm": "detected, warm light",
    "all_warm": "all, warm light",
}
WORST_FRAMES = 6
_LISTED, _NAMED = 20, 3  # frames that got worse: in a table, and in a line


def evaluation_tables(scores: DatasetScores) -> list[Table]:
    """Return the tables that the dataset's lights and masks allow."""
    if not scores.frames:
        return []
    tables = [_errors(scores), _refinement(scores), _recognition(scores)]
    return [table for table in tables if table.rows] or [_detections(scores)]


def verdict(scores: DatasetScores) -> str:
    """Return each estimator's mean error, the best first, or nothing without measured lights."""
    overall = sorted(
        (each for each in scores.errors if each["group"] == "all"), key=lambda each: each["after"]["mean"]
    )
    parts = [
        f"{each['awb']} {number(each['after']['mean'])}°"
        + (f" ({number(each['before']['mean'])}° unrefined)" if each["unchanged"] < 1 else "")
        for each in overall
    ]
    count = len(scores.measured)
    return f"Mean error on {count} frame{'s' * (count != 1)}: {', '.join(parts)}." if parts else ""


def change_verdict(change: Change) -> str:
    """Return whether accuracy has held against the baseline, and if not, where it fell most."""
    rival = f" with {change.baseline_awb}" * (change.baseline_awb != change.awb)
    digits = 2 if change.tolerance >= TOLERANCE else 4
    line = (
        f"Accuracy has {'FALLEN' if change.has_fallen else 'held'} on {change.dataset}: the mean error of "
        f"{change.awb} is {number(change.now, digits)}°, and the baseline's{rival} is "
        f"{number(change.was, digits)}°. The tolerance is {in_full(change.tolerance)}°."
    )
    named = ", ".join(frame.file for frame in change.worse[:_NAMED])
    return f"{line} It fell most on {named}." if change.has_fallen and named else line


def worse_frames(change: Change) -> list[Table]:
    """Return a table of the frames that got worse by more than the tolerance, if there are any."""
    rows = [
        [frame.file, number(frame.was), number(frame.now), f"+{number(frame.now - frame.was)}"]
        for frame in change.worse[:_LISTED]
    ]
    title = f"Worse than in the baseline: {change.dataset}, {change.awb}"
    count, tolerance = len(change.worse), in_full(change.tolerance)
    note = f"Degrees. {count} of {change.frames} frames got worse by over {tolerance}°."
    note += f" These are the worst {_LISTED}, and --json lists all." * (count > _LISTED)
    return [Table(title, ("file", "baseline", "now", "change"), rows, 1, note)] if rows else []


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
    if any(entry["group"] == "all_warm" for entry in scores.errors):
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
            percent(entry["harmed"]),
        ]
        for entry in scores.errors
        if entry["group"] != "sensor"
    ]
    columns = ("frames", "awb", "count", "Δmean", "Δmedian", "better", "same", "worse", f"by over {HARM}°")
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


def write_report(path: PathLike, evaluation: Evaluation, changes: Sequence[Change] = ()) -> None:
    """Write any `changes` against a baseline, then each dataset's tables, error curves and worst frames."""
    settings, estimators = evaluation.settings(), list(evaluation.scorer.estimators)
    problems = [*evaluation.problems(), *evaluation.warnings()]
    sections = [Section(facts=settings | {"awb": "; ".join(estimators)}, problems=problems)]
    sections += [Section(verdict=change_verdict(each), tables=worse_frames(each)) for each in changes]
    for scores in evaluation.datasets:
        tables, curves = evaluation_tables(scores), [*_curves(scores)]
        sections.append(Section(scores.name, tables=tables, pictures=curves, verdict=verdict(scores)))
        for awb in estimators if scores.measured else ():
            sections.append(_worst(evaluation, scores, awb))
    write_page(path, "White balance and recognition", sections)


def _curves(scores: DatasetScores) -> Iterator[Picture]:
    groups = {"All frames": scores.measured}
    for frame in scores.measured:
        for name in frame.detected():
            groups.setdefault(f"Detected as {name}", []).append(frame)
    for title, frames in groups.items():
        if frames:
            yield _error_curves(frames, f"{title} ({len(frames)}). Dashed: unrefined.")


@plot_style()
def _error_curves(frames: list[Scored], caption: str) -> Picture:
    figure = new_figure(3.6, 3.1)
    axes = figure.subplots()
    shares = np.arange(len(frames) + 1) / len(frames)
    for i, awb in enumerate(frames[0].results):
        before, after = (np.sort(np.append(errors, 0)) for errors in errors_of(frames, awb))
        axes.step(before, shares, f"C{i}--", where="post", linewidth=1)
        axes.step(after, shares, f"C{i}", where="post")
    axes.set(xlim=(0, None), ylim=(0, 1.01), xlabel="angular error in degrees", ylabel="frames within it")
    show_percent(axes.yaxis)
    names = [*map(printable, frames[0].results)]
    figure.legend(
        axes.lines[1::2], names, loc="outside upper center", ncols=1 if max(map(len, names)) > 16 else 2
    )
    return Picture.of_figure(figure, caption)


def _worst(evaluation: Evaluation, scores: DatasetScores, awb: str) -> Section:
    worst, pictures = evaluation.worst(scores, awb, WORST_FRAMES), []
    for frame, shown in worst:
        errors = light_errors(frame.results[awb], frame.row.light)
        found = ", ".join(frame.detected()) or "no category"
        caption = f"{frame.row.file}: {errors['initial_error']:.1f}° → {errors['error']:.1f}°; found {found}"
        if shown.pulls:
            strongest = shown.pulls[0]
            caption += f"; the strongest pull is {strongest.degrees:.1f}° towards {strongest.way}"
        strip = np.hstack(
            [image for image in (shown.before, shown.after, shown.truth, shown.pull_map) if image is not None]
        )
        pictures.append(Picture.of_image(strip, caption, width=540))
    heading = f"{scores.name}: the worst frames with {awb}, before, after and under the true light"
    has_maps = any(shown.pull_map is not None for _, shown in worst)
    return Section(heading, pictures=pictures, notes=[f"The fourth picture is a map. {CAPTION}"] * has_maps)
