"""`isp compare`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import announce_files, print_json, print_table, warn
from isp.cli.progress import show_progress


@click.command("compare")
@click.argument("dataset", type=options.PATH)
@click.option("--features", metavar="A,B", help="Such as c-sift,rgb-sift@local-gray-world.  [default: 13]")
@click.option("--words", type=int, default=4000, metavar="N", help="Of each vocabulary.")
@click.option("--grid-step", type=int, default=10, metavar="PIXELS", help="The distance between patches.")
@click.option(
    "--relight",
    is_flag=False,
    flag_value="global",
    metavar="[HOW]",
    help="Cast random light on the test images: global, or varying over each.",
)
@click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), default=0, metavar="N", help="For all that is drawn."
)
@click.option(
    "--cache", type=options.PATH, metavar="DIR", help="For histograms.  [default: the user's cache]"
)
@click.option("--no-cache", is_flag=True, help="Neither read nor keep histograms.")
@options.jobs_option
@options.csv_option
@options.report_option
@options.json_option
def command(
    dataset: Path,
    cache: Path | None,
    no_cache: bool,
    csv: Path | None,
    report: Path | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Rank features, their pairs and multiple kernel learning by mean average precision.

    DATASET has a frames.csv with a label column, or a folder for each class, or is PASCAL VOC 2007.
    """
    from isp.io.files import OverwriteGuard
    from isp.report.comparison import comparison_tables
    from isp.report.csv_file import write_csv
    from isp.sources.classes import files_of_classes
    from isp.studies.comparison import compare

    OverwriteGuard(files_of_classes(dataset)).claim(csv, report)
    with show_progress() as progress:
        comparison = compare(dataset, **arguments, cache=not no_cache and (cache or True), progress=progress)
    for warning in comparison.warnings:
        warn(warning)
    if as_json:
        print_json(comparison.as_dict())
    else:
        for table in comparison_tables(comparison):
            print_table(table)
    if csv:
        write_csv(csv, comparison.rows())
    if report:
        from isp.report.comparison import write_report

        write_report(report, comparison)
    announce_files(csv, report)
