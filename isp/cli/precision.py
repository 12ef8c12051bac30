"""`isp precision`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import announce_files, exit_on_failures, print_facts, print_json, print_table, say
from isp.cli.progress import show_progress


@click.command("precision")
@click.argument("dataset", type=options.PATH)
@click.option("--budget", type=float, metavar="DEG", help="Find a narrow table with at most this mean error.")
@click.option("--min-psnr", default=40.0, metavar="DB", help="The least that its previews must keep.")
@click.option(
    "-o", "--output", type=options.OUTPUT_FILE, metavar="FILE", help="That table.  [default: precision.toml]"
)
@click.option(
    "--signal", "signals", multiple=True, metavar="NAME", help="Sweep only this. It may be repeated."
)
@click.option(
    "--shrink", default="fraction", metavar="PART", help="Take bits from the fraction or the range."
)
@click.option("--step", default=2, metavar="BITS", help="The distance between widths.")
@click.option("--frames", default=200, metavar="N", help="How many frames to sweep on.")
@click.option("--split", metavar="NAME", help="train, test or all.  [default: train, where there is one]")
@options.read_options
@options.pipeline_options()
@options.jobs_option
@options.cluster_option
@options.csv_option
@options.report_option
@options.json_option
def command(
    dataset: Path,
    output: Path | None,
    reading: dict[str, Any],
    settings: dict[str, Any],
    csv: Path | None,
    report: Path | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Narrow each signal of the precision table in turn, and measure the error against float.

    DATASET may also be a plain folder or a file: no measured light is needed.
    """
    from isp.io.outputs import add_tag, free_path
    from isp.options import guard_inputs
    from isp.report.csv_file import stream_csv
    from isp.report.sweep import summary_tables, sweep_facts, sweep_verdict
    from isp.studies.sweep import sweep

    guard = guard_inputs(dataset, reading | settings)
    if is_default := output is None and arguments["budget"] is not None:
        output = free_path(Path("precision.toml"), guard)
    guard.claim(output, csv, report)
    with show_progress() as progress:
        swept = sweep(
            dataset, output, **arguments, **reading, **settings, progress=progress, on_rows=stream_csv(csv)
        )
    written = output if swept.choice and not swept.choice.failures() else None
    if written and is_default:
        add_tag(written)
    if report:
        from isp.report.sweep import write_report

        write_report(report, swept)
    if as_json:
        print_json(swept.as_dict())
    else:
        say(sweep_verdict(swept))
        say()
        print_facts(sweep_facts(swept))
        say()
        for table in summary_tables(swept):
            print_table(table)
    announce_files(written, csv, report)
    exit_on_failures(swept.failures())
