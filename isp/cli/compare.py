"""`isp compare`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import Output, warn
from isp.cli.progress import show_progress


@click.command("compare")
@click.argument("dataset", type=options.PATH)
@click.option(
    "--features",
    metavar="A,B",
    help="The features to rank, such as c-sift,rgb-sift@local-gray-world.  [default: 13 usual features]",
)
@click.option(
    "--words", type=int, default=4000, metavar="N", help="The number of visual words in each vocabulary."
)
@click.option("--grid-step", type=int, default=10, metavar="PIXELS", help="The distance between patches.")
@click.option(
    "--relight",
    is_flag=False,
    flag_value="global",
    metavar="[HOW]",
    help="Cast random light on the test images: global, or varying over each.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**31 - 1),
    default=0,
    metavar="N",
    help="The seed of all random choices.",
)
@click.option(
    "--cache",
    type=options.PATH,
    metavar="DIR",
    help="The folder that keeps histograms between runs.  [default: the user's cache]",
)
@click.option("--no-cache", is_flag=True, help="Neither read nor keep histograms.")
@options.jobs_option
@options.output_options("--csv", "--report")
def command(out: Output, dataset: Path, cache: Path | None, no_cache: bool, **arguments: Any) -> None:
    """Rank features, their pairs and multiple kernel learning by mean average precision.

    DATASET has a frames.csv with a label column, or a folder for each class, or is PASCAL VOC 2007.
    """
    from isp.io.files import OverwriteGuard
    from isp.report.comparison import comparison_tables, write_report
    from isp.sources.classes import files_of_classes
    from isp.studies.comparison import compare

    out.claim(OverwriteGuard(files_of_classes(dataset)))
    with show_progress() as progress:
        comparison = compare(dataset, **arguments, cache=not no_cache and (cache or True), progress=progress)
    warn(*comparison.warnings)
    out.show(comparison.as_dict, comparison_tables(comparison))
    out.finish(rows=comparison.rows, page=lambda path: write_report(path, comparison))
