"""`isp evaluate`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import Block, Output, warn
from isp.cli.progress import show_progress


@click.command("evaluate")
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True, type=options.PATH)
@click.option("--split", metavar="NAME", help="train, test or all.  [default: test, where there is one]")
@options.daylight_option
@options.pipeline_options("--awb")
@options.jobs_option
@options.cluster_option
@options.output_options("--csv", "--report")
def command(out: Output, datasets: tuple[Path, ...], **arguments: Any) -> None:
    """Measure the angular error before and after the refinement, and the rates of recognition.

    A DATASET is a folder with a frames.csv.
    """
    from isp.options import guard_inputs
    from isp.report.evaluation import evaluation_tables, verdict, write_report
    from isp.studies.evaluation import evaluate

    out.claim(guard_inputs(datasets, arguments))
    with show_progress() as progress:
        evaluation = evaluate(datasets, **arguments, progress=progress, on_rows=out.stream_rows())
    warn(*evaluation.warnings())
    text: list[Block] = []
    for scores in evaluation.datasets:
        text += [*evaluation_tables(scores), *filter(None, [verdict(scores)])]
    out.show(evaluation.as_dict, text)
    out.finish(page=lambda path: write_report(path, evaluation), failures=evaluation.problems())
