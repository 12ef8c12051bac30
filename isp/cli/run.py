"""`isp run`."""

from typing import Any

import click

from isp.cli import options
from isp.cli.output import FAILED, Output, complain, warn
from isp.cli.progress import show_progress
from isp.errors import IspError

FRAMES_ILLUSTRATED = 24


@click.command("run")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o", "--output", default="previews/", metavar="PATH", help="The image file or the folder to write."
)
@click.option(
    "--type", "image_type", metavar="TYPE", help="The type of a folder's images: png, jpg, tiff or nv12."
)
@click.option("--full", is_flag=True, help="Develop the full-size frame. A TIFF then has 16 bits.")
@options.demosaic_option
@click.option(
    "--exposure-gain",
    type=float,
    metavar="GAIN",
    help="Use this digital gain. Not with --local.  [default: metered]",
)
@click.option("--taps", type=options.PATH, metavar="DIR", help="Write every stage's output at full depth.")
@click.option("--local", is_flag=True, help="Balance each region on its own light, and map the lights.")
@click.option(
    "--region",
    type=int,
    metavar="PIXELS",
    help="With --local, a region's side in the viewfinder.  [default: 80]",
)
@options.read_options
@options.pipeline_options()
@options.output_options("--csv", "--report")
def command(out: Output, **arguments: Any) -> int:
    """Turn frames into previews, and print the light, the gains and what was recognised.

    An INPUT is a raw file, a dump, an image, a folder, a dataset, a recording, or a camera: pi or fake.
    """
    from isp.report.frames import frame_facts, write_report
    from isp.studies.batch import Batch, Failed

    batch = Batch(**arguments, explained=FRAMES_ILLUSTRATED if out.report else 0)
    out.claim(batch.guard)
    kept, warned, failures = [], set(), 0
    with show_progress() as progress:
        for done, outcome in enumerate(batch, 1):
            if isinstance(outcome, Failed):
                if len(batch) == 1:
                    raise IspError(outcome.problem)
                complain(outcome.problem)
                failures += 1
            else:
                for warning in outcome.result.warnings:
                    if warning not in warned:
                        warned.add(warning)
                        warn(f"{outcome.file}: {warning}")
                out.show(outcome.as_dict, [outcome.file, frame_facts(outcome)], indent="  ")
            if out.csv or out.report:
                kept.append(outcome)
            progress("frames", done, len(batch))
    out.finish(
        rows=lambda: [outcome.as_row() for outcome in kept],
        page=lambda path: write_report(path, kept),
        closing=f"{failures} of {len(batch)} frames failed." if failures else "",
    )
    return FAILED if failures else 0
