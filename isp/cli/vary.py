"""`isp vary`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import Output, note
from isp.cli.progress import show_progress

_MEASURED = Path("measured-tolerances.toml")


@click.command("vary")
@click.argument("source", metavar="[INPUT]...", nargs=-1, type=options.PATH)
@click.option("--units", type=int, metavar="N", help="How many units to draw.  [default: 40]")
@click.option(
    "--seed", type=int, metavar="N", help="The seed of the drawn units and their noise.  [default: 0]"
)
@click.option("--sensitivities", type=options.PATH, metavar="FILE", help="The golden unit's spectral curves.")
@click.option(
    "--scenes",
    type=options.PATH,
    multiple=True,
    help="The scenes to show: photographs, a dataset or reflectances. Repeatable.",
)
@click.option(
    "--max-scenes", type=int, metavar="N", help="Use at most this many scenes, evenly spaced.  [default: 50]"
)
@click.option(
    "--light",
    multiple=True,
    metavar="NAME",
    help="A light for the scenes, such as D65, blackbody:3000 or a CSV, or that of chart shots. Repeatable.",
)
@click.option(
    "--budget",
    multiple=True,
    metavar="NAME=LIMIT",
    help="A limit on a unit's mean error, reproduction_error, delta_e or mismatch.  [default: mismatch=1]",
)
@click.option(
    "--min-yield", default=0.9, metavar="SHARE", help="The share of units that must be within the budget."
)
@click.option(
    "-o",
    "--output",
    type=options.OUTPUT_FILE,
    help=f"The file to write measured tolerances to.  [default: {_MEASURED}]",
)
@click.option(
    "--limits",
    type=options.OUTPUT_FILE,
    metavar="FILE",
    help="Write pass limits, for isp calibrate --limits.",
)
@options.daylight_option
@options.pipeline_options("--awb")
@options.corners_option(multiple=True)
@options.read_options
@options.jobs_option
@options.cluster_option
@options.output_options("--csv", "--report")
def command(out: Output, source: tuple[Path, ...], output: Path | None, **arguments: Any) -> None:
    """Decide on the cheapest calibration for a batch: golden, white-point or per-unit.

    INPUT is a TOML file of tolerances, a folder of cameras' spectral sensitivities, a dataset whose scene
    column pairs sensors, or a folder with each unit's chart shots. Without it, tolerances are illustrative.
    """
    from isp.io.outputs import add_tag, free_path
    from isp.report.variation import variation_facts, variation_tables, verdict, write_report
    from isp.studies.variation import NOT_WRITTEN, guard_study, identify, vary

    guard = guard_study(source, arguments)
    if is_default := output is None and identify(source).kind != "tolerances":
        output = free_path(_MEASURED, guard)
    out.claim(guard, output, limits := arguments["limits"])
    with show_progress() as progress:
        study = vary(source, output, **arguments, progress=progress, on_rows=out.stream_rows())
    if output and is_default:
        add_tag(output)
    for line in study.notes:
        note(line)
    out.show(study.as_dict, [variation_facts(study), "", *variation_tables(study), verdict(study)])
    written = None if any(line.startswith(f"{limits} {NOT_WRITTEN}") for line in study.problems) else limits
    out.finish(output, written, page=lambda path: write_report(path, study), failures=study.problems)
