"""`isp train`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import Output, warn
from isp.cli.progress import show_progress


@click.command("train")
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o",
    "--output",
    type=options.OUTPUT_FILE,
    required=True,
    metavar="FILE.npz",
    help="The model file to write.",
)
@click.option(
    "--recipe",
    default="default",
    metavar="NAME",
    help="The settings that the options below change: default or paper.",
)
@click.option(
    "--descriptors",
    "--features",
    metavar="A,B",
    help="The features to use, such as sift, colour or c-sift@local-gray-world.",
)
@click.option(
    "--combine",
    metavar="HOW",
    help="How to combine the features' kernels: product, or mkl for a learned sum.",
)
@click.option(
    "--words", type=int, metavar="N", help="The number of visual words of each descriptor but colour."
)
@click.option(
    "--colour-words", type=int, metavar="N", help="The number of visual words of the colour descriptor."
)
@click.option("--grid-step", type=int, metavar="PIXELS", help="The distance between patches.")
@click.option("--support-vectors", type=int, metavar="N", help="Keep at most this many support vectors.")
@click.option("--augment/--no-augment", default=None, help="Also train on altered copies of the frames.")
@click.option(
    "--word-memory/--no-word-memory", default=None, help="Also learn the colour words' memory colours."
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**31 - 1),
    metavar="N",
    help="The seed of the sampling and the clustering.",
)
@click.option("--validate", is_flag=True, help="Also score each sensor with SVMs trained on the others.")
@options.jobs_option
@options.output_options()
def command(out: Output, datasets: tuple[Path, ...], output: Path, **arguments: Any) -> None:
    """Learn words, SVMs, memory ellipses and steps from the train rows of datasets.

    A DATASET is a folder with a frames.csv, whose rows have masks or boxes.
    """
    from isp.options import guard_inputs
    from isp.report.model_card import card_tables
    from isp.training.trainer import train
    from isp.training.word_memory import FEWEST_FRAMES

    out.claim(guard_inputs(datasets, {}), output)
    with show_progress() as progress:
        model = train(datasets, **arguments, progress=progress)
    model.save(output)
    for category in model.categories:
        if not category.colour or (model.learned_step and not category.steps):
            warn(
                f"{category.name} is recognised but refines nothing: too few raw frames with a light show it."
            )
    if model.card["recipe"]["word_memory"] and not model.word_memory:
        warn(
            "Only detected categories refine the light. For the words' memory colours, train with the colour "
            f"descriptor on {FEWEST_FRAMES} or more raw frames that have a light and a matrix."
        )
    out.show(lambda: model.card, card_tables(model))
    out.finish(output)
