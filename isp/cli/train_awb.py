"""`isp train-awb`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import announce_files, print_json, print_table
from isp.cli.progress import show_progress
from isp.report.tables import Table, number


@click.command("train-awb")
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o", "--output", type=options.OUTPUT_FILE, required=True, metavar="FILE.npz", help="The weights."
)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, metavar="N", help="For the variations.")
@click.option("--validate", is_flag=True, help="Also score each sensor with weights trained on the others.")
@options.jobs_option
@options.json_option
def command(datasets: tuple[Path, ...], output: Path, as_json: bool, **arguments: Any) -> None:
    """Learn weights for --awb learned:weights=FILE.npz from the train rows of datasets.

    A DATASET is a folder with a frames.csv, whose rows have a measured light.
    """
    from isp.options import guard_inputs
    from isp.training.illuminant import train_awb

    guard_inputs(datasets, {}).claim(output)
    with show_progress() as progress:
        weights = train_awb(datasets, **arguments, progress=progress)
    weights.save(output)
    if as_json:
        print_json(weights.card)
    else:
        counts = [(name, str(count)) for name, count in weights.card["frames"].items()]
        print_table(Table("Trained on", ("sensor", "frames"), counts))
        if scores := weights.card.get("leave_one_sensor_out"):
            print_table(_validation(scores))
    announce_files(output)


def _validation(scores: list[dict[str, Any]]) -> Table:
    columns = ("sensor", "frames", "learned", "without d65_white", "gray-world")
    ways = ("learned", "without_daylight", "gray_world")
    rows = [
        [row["sensor"], str(row["frames"]), *(number(row[way]["mean"]) for way in ways)] for row in scores
    ]
    return Table("Mean error in degrees, each sensor left out of training", columns, rows)
