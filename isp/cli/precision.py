"""`isp precision`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import Output, warn
from isp.cli.progress import show_progress


@click.command("precision")
@click.argument("dataset", type=options.PATH)
@click.option("--budget", type=float, metavar="DEG", help="Find a narrow table with at most this mean error.")
@click.option(
    "--min-psnr",
    default=40.0,
    metavar="DB",
    help="The least PSNR that the narrow table's previews must keep.",
)
@click.option(
    "-o",
    "--output",
    type=options.OUTPUT_FILE,
    metavar="FILE",
    help="The file to write the narrow table to.  [default: precision.toml]",
)
@click.option(
    "--signal", "signals", multiple=True, metavar="NAME", help="Sweep only this signal. Repeatable."
)
@click.option(
    "--shrink", default="fraction", metavar="PART", help="Take bits from the fraction or the range."
)
@click.option("--step", default=2, metavar="BITS", help="The distance between the bit widths that are tried.")
@click.option("--frames", default=200, metavar="N", help="How many frames to sweep on.")
@click.option(
    "--split",
    metavar="NAME",
    help="The rows to use: train, test or all.  [default: train, where there is one]",
)
@options.read_options
@options.pipeline_options()
@options.jobs_option
@options.cluster_option
@options.output_options("--csv", "--report")
def command(out: Output, dataset: Path, output: Path | None, **arguments: Any) -> None:
    """Narrow each signal of the precision table in turn, and measure the error against float.

    DATASET may also be a plain folder or a file: no measured light is needed.
    """
    from isp.io.outputs import add_tag, free_path
    from isp.options import guard_inputs
    from isp.report.sweep import summary_tables, sweep_facts, sweep_verdict, write_report
    from isp.studies.sweep import sweep

    guard = guard_inputs(dataset, arguments)
    if is_default := output is None and arguments["budget"] is not None:
        output = free_path(Path("precision.toml"), guard)
    out.claim(guard, output)
    with show_progress() as progress:
        swept = sweep(dataset, output, **arguments, progress=progress, on_rows=out.stream_rows())
    warn(*swept.warnings)
    written = output if swept.choice and not swept.choice.failures() else None
    if written and is_default:
        add_tag(written)
    out.show(swept.as_dict, [sweep_verdict(swept), "", sweep_facts(swept), "", *summary_tables(swept)])
    out.finish(written, page=lambda path: write_report(path, swept), failures=swept.failures())
