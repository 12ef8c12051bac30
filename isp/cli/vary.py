"""`isp vary`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import announce_files, exit_on_failures, note, print_facts, print_json, print_table, say
from isp.cli.progress import show_progress

_MEASURED = Path("measured-tolerances.toml")


@click.command("vary")
@click.argument("source", metavar="[INPUT]...", nargs=-1, type=options.PATH)
@click.option("--units", type=int, metavar="N", help="How many units to draw.  [default: 40]")
@click.option("--seed", type=int, metavar="N", help="Of the draws and the noise.  [default: 0]")
@click.option("--sensitivities", type=options.PATH, metavar="FILE", help="The golden unit's spectral curves.")
@click.option(
    "--scenes", type=options.PATH, multiple=True, help="Photographs, a dataset or reflectances. Repeatable."
)
@click.option("--max-scenes", type=int, metavar="N", help="Take so many, evenly spaced.  [default: 50]")
@click.option(
    "--light", multiple=True, metavar="NAME", help="Such as D65, FL11, blackbody:3000 or a CSV. Repeatable."
)
@click.option(
    "--budget",
    multiple=True,
    metavar="NAME=LIMIT",
    help="On a unit's mean error, reproduction_error, delta_e or mismatch.  [default: mismatch=1]",
)
@click.option(
    "--min-yield", default=0.9, metavar="SHARE", help="The share of units that must be within the budget."
)
@click.option(
    "-o", "--output", type=options.OUTPUT_FILE, help=f"For measured tolerances.  [default: {_MEASURED}]"
)
@options.daylight_option
@options.pipeline_options(several=("awb",), without=("refine",))
@options.corners_option(multiple=True)
@options.read_options
@options.jobs_option
@options.cluster_option
@options.csv_option
@options.report_option
@options.json_option
def command(
    source: tuple[Path, ...],
    output: Path | None,
    settings: dict[str, Any],
    reading: dict[str, Any],
    csv: Path | None,
    report: Path | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Decide whether units need calibrations of their own, or can share a golden one.

    INPUT is a TOML file of tolerances, a folder of cameras' spectral sensitivities, a dataset whose scene
    column pairs sensors, or a folder with each unit's chart shots. Without it, tolerances are illustrative.
    """
    from isp.io.outputs import add_tag, free_path
    from isp.report.csv_file import stream_csv
    from isp.report.variation import variation_facts, variation_tables, verdict
    from isp.studies.variation import guard_study, identify, vary

    arguments |= settings | reading
    guard = guard_study(source, arguments)
    if is_default := output is None and identify(source).kind != "tolerances":
        output = free_path(_MEASURED, guard)
    guard.claim(output, csv, report)
    with show_progress() as progress:
        variation = vary(source, output, **arguments, progress=progress, on_rows=stream_csv(csv))
    if output and is_default:
        add_tag(output)
    for line in variation.notes:
        note(line)
    if as_json:
        print_json(variation.as_dict())
    else:
        print_facts(variation_facts(variation))
        say()
        for table in variation_tables(variation):
            print_table(table)
        say(verdict(variation))
    if report:
        from isp.report.variation import write_report

        write_report(report, variation)
    announce_files(output, csv, report)
    exit_on_failures(variation.problems)
