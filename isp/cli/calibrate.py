"""`isp calibrate`."""

import os
from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import Output, warn
from isp.cli.progress import show_progress


@click.command("calibrate")
@click.argument("shots", metavar="SHOT...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o", "--output", default="sensor.json", type=options.OUTPUT_FILE, help="The sensor file to write."
)
@click.option(
    "--light", multiple=True, metavar="NAME", help="Such as D65, A or daylight:5500. Once, or for each shot."
)
@options.corners_option(multiple=True)
@click.option("--dark", type=options.PATH, metavar="FILE", help="A frame with the lens covered.")
@click.option("--flat", type=options.PATH, metavar="FILE", help="A frame of an evenly lit surface.")
@click.option(
    "--chart", default="classic", metavar="NAME", help="classic, or 2014 if made since November 2014."
)
@click.option(
    "--picture",
    type=options.OUTPUT_FILE,
    metavar="FILE",
    help="Where it sampled.  [default: beside the output]",
)
@options.read_options
@options.output_options("--csv", "--report")
def command(
    out: Output, shots: tuple[Path, ...], output: Path, picture: Path | None, **arguments: Any
) -> None:
    """Fit a colour matrix to raw shots of a 24-patch ColorChecker, and write a sensor file.

    SHOT may be a unit's folder, with files such as D65.dng, A.dng, dark.dng and flat.dng.
    """
    from isp.io.files import is_stream
    from isp.io.images import write_image
    from isp.io.outputs import add_tag, free_path, picture_path
    from isp.options import guard_inputs
    from isp.report.calibration import calibration_facts, error_table, sampled_pictures, verdict, write_report
    from isp.studies.calibration import calibrate

    guard = guard_inputs([*shots, *filter(None, (arguments["dark"], arguments["flat"]))], arguments)
    if is_default := not options.is_typed("output"):
        output = free_path(output, guard)
    if not (picture or is_stream(output)):
        picture = output.with_name(f"{output.stem}-sampled.png")
        if any(os.path.realpath(shot) == os.path.realpath(output.parent) for shot in shots):
            picture = output.parent / "sampled" / picture.name  # or the next run would take it for a shot
        picture = free_path(picture, guard)
    picture = picture_path(picture, "sampled", guard)
    out.claim(guard, output, picture)
    with show_progress() as progress:
        fitted = calibrate(shots, output, name=output.stem, progress=progress, **arguments)
    if is_default:
        add_tag(output)
    if picture:
        write_image(picture, sampled_pictures(fitted))
    warn(*fitted.warnings())
    out.show(fitted.as_dict, [error_table(fitted), calibration_facts(fitted), verdict(fitted)])
    out.finish(output, picture, rows=fitted.rows, page=lambda path: write_report(path, fitted))
