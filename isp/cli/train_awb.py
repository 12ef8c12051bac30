"""`isp train-awb`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import Output
from isp.cli.progress import show_progress


@click.command("train-awb")
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o",
    "--output",
    type=options.OUTPUT_FILE,
    required=True,
    metavar="FILE.npz",
    help="The weights file to write.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**31 - 1),
    default=0,
    metavar="N",
    help="The seed of the training frames' random variations.",
)
@click.option("--validate", is_flag=True, help="Also score each sensor with weights trained on the others.")
@options.jobs_option
@options.output_options()
def command(out: Output, datasets: tuple[Path, ...], output: Path, **arguments: Any) -> None:
    """Learn weights for --awb learned:weights=FILE.npz from the train rows of datasets.

    A DATASET is a folder with a frames.csv, whose rows have a measured light.
    """
    from isp.options import guard_inputs
    from isp.report.model_card import weights_tables
    from isp.training.illuminant import train_awb

    out.claim(guard_inputs(datasets, {}), output)
    with show_progress() as progress:
        weights = train_awb(datasets, **arguments, progress=progress)
    weights.save(output)
    out.show(lambda: weights.card, weights_tables(weights.card))
    out.finish(output)
