"""`isp evaluate`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import Block, Output, warn
from isp.cli.progress import show_progress
from isp.errors import IspError


@click.command("evaluate")
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--split",
    metavar="NAME",
    help="The rows to use: train, test or all.  [default: test, where there is one]",
)
@click.option(
    "--baseline",
    type=options.PATH,
    metavar="FILE.json",
    help="Fail if less accurate than this --json output.",
)
@click.option("--tolerance", default=0.1, metavar="DEGREES", help="How much the mean error may rise.")
@options.daylight_option
@options.pipeline_options("--awb")
@options.jobs_option
@options.cluster_option
@options.output_options("--csv", "--report")
def command(
    out: Output, datasets: tuple[Path, ...], baseline: Path | None, tolerance: float, **arguments: Any
) -> None:
    """Measure the angular error before and after the refinement, and the rates of recognition.

    A DATASET is a folder with a frames.csv.
    """
    from isp.options import guard_inputs
    from isp.report.evaluation import change_verdict, evaluation_tables, verdict, worse_frames, write_report
    from isp.studies.accuracy_baseline import AccuracyBaseline, Comparison
    from isp.studies.evaluation import evaluate

    if options.is_typed("tolerance") and not baseline:
        raise IspError("--tolerance is for a baseline. Add --baseline FILE.json.")
    out.claim(guard_inputs([*datasets, *filter(None, [baseline])], arguments))
    earlier = AccuracyBaseline.load(baseline, tolerance) if baseline else None
    with show_progress() as progress:
        evaluation = evaluate(datasets, **arguments, progress=progress, on_rows=out.stream_rows())
    compared = earlier.compare(evaluation.as_dict()) if earlier else Comparison([], [])
    changes = compared.changes
    warn(*evaluation.warnings(), *compared.warnings)
    text: list[Block] = []
    for scores in evaluation.datasets:
        text += [*evaluation_tables(scores), *filter(None, [verdict(scores)])]
    for change in changes:
        text += ["", *worse_frames(change), *[change_verdict(change)] * (not change.has_fallen)]
    against = {"baseline": [change.as_dict() for change in changes]} if earlier else {}
    out.show(lambda: evaluation.as_dict() | against, text)
    out.finish(
        page=lambda path: write_report(path, evaluation, changes),
        failures=[*evaluation.problems(), *(change_verdict(each) for each in changes if each.has_fallen)],
    )
