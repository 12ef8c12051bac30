"""`isp profile`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import (
    announce_files,
    exit_on_failures,
    note,
    print_facts,
    print_json,
    print_table,
    say,
    warn,
)
from isp.cli.progress import show_progress


@click.command("profile")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=options.PATH)
@click.option("--frames", default=200, metavar="N", help="How many frames to time.")
@click.option("--fps", default=30.0, metavar="RATE", help="The frame rate whose period is the budget.")
@click.option("--staged", is_flag=True, help="Time offset, demosaic and downscale one by one.")
@click.option("--worst-case", is_flag=True, help="Force the stages that run only after a detection.")
@click.option("--preview/--no-preview", default=True, help="Render the preview.")
@click.option("--trace", type=options.OUTPUT_FILE, metavar="FILE.json", help="Write a trace for Perfetto.")
@click.option(
    "--baseline", type=options.PATH, metavar="FILE.json", help="Fail if slower than this --json output."
)
@click.option("--tolerance", default=0.2, metavar="SHARE", help="How much slower than the baseline may pass.")
@options.read_options
@options.pipeline_options(several=("backend", "precision"))
@options.csv_option
@options.report_option
@options.json_option
def command(
    inputs: tuple[Path, ...],
    reading: dict[str, Any],
    settings: dict[str, Any],
    trace: Path | None,
    baseline: Path | None,
    tolerance: float,
    csv: Path | None,
    report: Path | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Time each stage of the pipeline on the first frames of INPUT, on one thread."""
    from isp.options import guard_inputs
    from isp.report.csv_file import write_csv
    from isp.report.profile import profile_facts, profile_tables, profile_verdicts
    from isp.report.trace import write_trace
    from isp.studies.baseline import Baseline
    from isp.studies.profiling import profile

    guard_inputs([*inputs, *filter(None, [baseline])], reading | settings).claim(trace, csv, report)
    earlier = Baseline.load(baseline) if baseline else None
    with show_progress() as progress:
        measured = profile(inputs, **arguments, **reading, **settings, progress=progress)
    slowdowns = earlier.slowdowns(measured.as_dict(), tolerance) if earlier else []
    for warning in measured.warnings:
        warn(warning)
    if trace:
        write_trace(trace, measured)
    if csv:
        write_csv(csv, measured.rows())
    if report:
        from isp.report.profile import write_report

        write_report(report, measured, slowdowns)
    if as_json:
        print_json(measured.as_dict() | ({"slowdowns": slowdowns} if earlier else {}))
    else:
        for line in (*profile_verdicts(measured), ""):
            say(line)
        print_facts(profile_facts(measured))
        say()
        for table in profile_tables(measured):
            print_table(table)
    announce_files(trace, csv, report)
    if earlier and not slowdowns:
        note(f"No stage is slower than in {baseline}.")
    exit_on_failures([*measured.problems, *slowdowns])
