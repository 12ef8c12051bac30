"""`isp calibrate`."""

import os
from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import announce_files, print_facts, print_json, print_table, say, warn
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
@options.csv_option
@options.report_option
@options.json_option
def command(
    shots: tuple[Path, ...],
    output: Path,
    picture: Path | None,
    reading: dict[str, Any],
    csv: Path | None,
    report: Path | None,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Fit a colour matrix to raw shots of a 24-patch ColorChecker, and write a sensor file.

    SHOT may be a unit's folder, with files such as D65.dng, A.dng, dark.dng and flat.dng.
    """
    from isp.io.files import is_stream
    from isp.io.images import write_image
    from isp.io.outputs import add_tag, free_path, picture_path
    from isp.options import guard_inputs
    from isp.report.calibration import calibration_facts, error_table, sampled_pictures, verdict, write_report
    from isp.report.csv_file import write_csv
    from isp.studies.calibration import calibrate

    inputs = [*shots, *filter(None, (arguments["dark"], arguments["flat"]))]
    guard, is_default = guard_inputs(inputs, reading | arguments), not options.is_typed("output")
    if is_default:
        output = free_path(output, guard)
    if not (picture or is_stream(output)):
        picture = output.with_name(f"{output.stem}-sampled.png")
        if any(os.path.realpath(shot) == os.path.realpath(output.parent) for shot in shots):
            picture = output.parent / "sampled" / picture.name  # or the next run would take it for a shot
        picture = free_path(picture, guard)
    picture = picture_path(picture, "sampled", guard)
    guard.claim(output, picture, csv, report)
    with show_progress() as progress:
        calibration = calibrate(shots, output, name=output.stem, progress=progress, **arguments, **reading)
    if is_default:
        add_tag(output)
    if picture:
        write_image(picture, sampled_pictures(calibration))
    for warning in calibration.warnings():
        warn(warning)
    if as_json:
        print_json(calibration.as_dict())
    else:
        print_table(error_table(calibration))
        print_facts(calibration_facts(calibration))
        say(verdict(calibration))
    if csv:
        write_csv(csv, calibration.rows())
    if report:
        write_report(report, calibration)
    announce_files(output, picture, csv, report)
