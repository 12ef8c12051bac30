"""`isp evaluate`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import announce_files, exit_on_failures, print_json, print_table, say, warn
from isp.cli.progress import show_progress


@click.command("evaluate")
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True, type=options.PATH)
@click.option("--split", metavar="NAME", help="train, test or all.  [default: test, where there is one]")
@options.daylight_option
@options.pipeline_options(several=("awb",))
@options.jobs_option
@options.cluster_option
@options.csv_option
@options.report_option
@options.json_option
def command(
    datasets: tuple[Path, ...],
    settings: dict[str, Any],
    csv: Path | None,
    report: Path | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Measure the angular error before and after the refinement, and the rates of recognition.

    A DATASET is a folder with a frames.csv.
    """
    from isp.options import guard_inputs
    from isp.report.csv_file import stream_csv
    from isp.report.evaluation import evaluation_tables, verdict
    from isp.studies.evaluation import evaluate

    guard_inputs(datasets, settings).claim(csv, report)
    with show_progress() as progress:
        evaluation = evaluate(datasets, **settings, **arguments, progress=progress, on_rows=stream_csv(csv))
    for warning in evaluation.warnings():
        warn(warning)
    if as_json:
        print_json(evaluation.as_dict())
    else:
        for scores in evaluation.datasets:
            for table in evaluation_tables(scores):
                print_table(table)
            if line := verdict(scores):
                say(line)
    if report:
        from isp.report.evaluation import write_report

        write_report(report, evaluation)
    announce_files(csv, report)
    exit_on_failures(evaluation.problems())
