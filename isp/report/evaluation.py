"""The report of `isp evaluate`: tables, error curves and the worst frames."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from isp.io.files import PathLike
from isp.io.spelling import printable
from isp.report.evaluation_tables import evaluation_tables, verdict
from isp.report.page import Picture, Section, plot_style, write_page
from isp.studies.batch import light_errors
from isp.studies.evaluation import DatasetScores, Evaluation
from isp.studies.scoring import Scored
from isp.studies.summaries import errors_of

WORST_FRAMES = 6


def write_report(path: PathLike, evaluation: Evaluation) -> None:
    settings, estimators = evaluation.settings(), list(evaluation.scorer.estimators)
    problems = [*evaluation.problems(), *evaluation.warnings()]
    sections = [Section(facts=settings | {"awb": "; ".join(estimators)}, problems=problems)]
    for scores in evaluation.datasets:
        tables, curves = evaluation_tables(scores), [*_curves(scores)]
        sections.append(Section(scores.name, tables=tables, pictures=curves, verdict=verdict(scores)))
        for awb in estimators if scores.measured else ():
            heading = f"{scores.name}: the worst frames with {awb}, before, after and under the true light"
            sections.append(Section(heading, pictures=[*_worst(evaluation, scores, awb)]))
    write_page(path, "White balance and recognition", sections)


def _curves(scores: DatasetScores) -> Iterator[Picture]:
    groups = {"All frames": scores.measured}
    for frame in scores.measured:
        for name in frame.detected():
            groups.setdefault(f"Detected as {name}", []).append(frame)
    for title, frames in groups.items():
        if frames:
            yield _error_curves(frames, f"{title} ({len(frames)}). Dashed: unrefined.")


@plot_style
def _error_curves(frames: list[Scored], caption: str) -> Picture:
    figure = Figure((3.6, 3.1))
    axes = figure.subplots()
    shares = np.arange(len(frames) + 1) / len(frames)
    for i, awb in enumerate(frames[0].results):
        before, after = (np.sort(np.append(errors, 0)) for errors in errors_of(frames, awb))
        axes.step(before, shares, f"C{i}--", where="post", linewidth=1)
        axes.step(after, shares, f"C{i}", where="post")
    axes.set(xlim=(0, None), ylim=(0, 1.01), xlabel="angular error in degrees", ylabel="frames within it")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    names = [*map(printable, frames[0].results)]
    figure.legend(
        axes.lines[1::2], names, loc="outside upper center", ncols=1 if max(map(len, names)) > 16 else 2
    )
    return Picture.of_figure(figure, caption)


def _worst(evaluation: Evaluation, scores: DatasetScores, awb: str) -> Iterator[Picture]:
    for frame, shown in evaluation.worst(scores, awb, WORST_FRAMES):
        errors = light_errors(frame.results[awb], frame.row.light)
        found = ", ".join(frame.detected()) or "nothing"
        caption = f"{frame.row.file}: {errors['initial_error']:.1f}° → {errors['error']:.1f}°; found {found}"
        strip = np.hstack([image for image in (shown.before, shown.after, shown.truth) if image is not None])
        yield Picture.of_image(strip, caption, width=540)
