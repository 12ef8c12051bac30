"""`isp calibrate`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from isp.cli import options
from isp.cli.output import Output, warn
from isp.cli.progress import show_progress
from isp.errors import IspError, blame

if TYPE_CHECKING:
    from isp.studies.variation.limits import PassLimits


@click.command("calibrate")
@click.argument("shots", metavar="SHOT...", nargs=-1, type=options.PATH)
@click.option(
    "-o",
    "--output",
    type=options.OUTPUT_FILE,
    help="The file to write.  [default: sensor.json, or tuning.json]",
)
@click.option(
    "--light",
    multiple=True,
    metavar="NAME",
    help="The shots' light, such as D65, TL84 or 3000K. Give it once, or once for each shot.",
)
@options.corners_option(multiple=True)
@click.option("--dark", type=options.PATH, metavar="FILE", help="A frame with the lens covered.")
@click.option(
    "--flat",
    multiple=True,
    type=options.PATH,
    metavar="FILE",
    help="A frame of an evenly lit surface. Give one, or one for each light.",
)
@click.option(
    "--chart",
    default="classic",
    metavar="NAME",
    help="The chart's edition: classic, or 2014 if it was made since November 2014.",
)
@click.option(
    "--tuning",
    type=click.Choice(["vc4", "pisp"], case_sensitive=False),
    help="Write a tuning file for libcamera: vc4 up to a Pi 4, pisp for a Pi 5.",
)
@click.option("--base", type=options.PATH, metavar="FILE", help="The tuning file that --tuning starts from.")
@click.option(
    "--golden",
    type=options.PATH,
    metavar="FILE",
    help="Start from this golden sensor file, and add the module's white-point record.",
)
@click.option(
    "--limits",
    type=options.PATH,
    metavar="FILE",
    help="Exit with 1 if the unit is outside these pass limits.",
)
@click.option(
    "--picture",
    type=options.OUTPUT_FILE,
    metavar="FILE",
    help="The picture to write of where each patch was sampled.  [default: beside the output]",
)
@options.read_options
@options.output_options("--csv", "--report")
def command(
    out: Output,
    shots: tuple[Path, ...],
    output: Path | None,
    picture: Path | None,
    golden: Path | None,
    limits: Path | None,
    **arguments: Any,
) -> None:
    """Fit colour matrices to raw shots of a 24-patch ColorChecker, and write a sensor file.

    SHOT may be a unit's folder, with files such as D65.dng, A.dng, dark.dng and flat-D65.dng.
    """
    from isp.io.files import is_stream
    from isp.io.images import write_image
    from isp.io.outputs import add_tag, free_path, picture_path
    from isp.options import guard_inputs
    from isp.report import calibration as report
    from isp.studies.calibration import calibrate
    from isp.studies.calibration.module import calibrate_module

    if not (shots or golden):
        raise click.UsageError("Missing argument 'SHOT...'.")
    if golden and any([arguments.pop("tuning"), arguments.pop("base")]):
        raise IspError("both --golden and --tuning or --base. Keep one: a record is no tuning file.")
    named = filter(None, (arguments["dark"], *arguments["flat"], arguments.get("base"), golden, limits))
    guard = guard_inputs([*shots, *named], arguments)
    pass_limits = _load_limits(limits) if limits else None
    is_default = output is None
    output = output or free_path(Path("tuning.json" if arguments.get("tuning") else "sensor.json"), guard)
    if not (picture or is_stream(output)):
        picture = output.with_name(f"{output.stem}-sampled.png")
        if any(os.path.realpath(shot) == os.path.realpath(output.parent) for shot in shots):
            picture = output.parent / "sampled" / picture.name  # or the next run would take it for a shot
        picture = free_path(picture, guard)
    picture = picture_path(picture, "sampled", guard)
    out.claim(guard, output, picture)
    arguments["name"] = output.stem
    with show_progress() as progress:
        fitted = (
            calibrate_module(shots, golden, progress=progress, **arguments)
            if golden
            else calibrate(shots, progress=progress, **arguments)
        )
    with blame(limits or ""):
        checks = pass_limits.hold(fitted) if pass_limits else []
    fitted.save(output)
    if is_default:
        add_tag(output)
    if picture := picture if fitted.shots else None:
        write_image(picture, report.sampled_pictures(fitted))
    warn(*fitted.warnings())
    held = {"limits": [check.as_dict() for check in checks]} if checks else {}
    out.show(lambda: fitted.as_dict() | held, [*report.summary(fitted), *report.limits_summary(checks)])
    out.finish(
        output,
        picture,
        rows=fitted.rows,
        page=lambda path: report.write_report(path, fitted, checks),
        failures=[str(check) for check in checks if not check.passed],
    )


def _load_limits(path: Path) -> "PassLimits":
    from isp.studies.variation.limits import PassLimits  # only now, since it imports the whole study

    return PassLimits.load(path)
