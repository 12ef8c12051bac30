"""`isp label`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import announce_files, exit_on_failures, print_json, say, warn
from isp.cli.progress import show_progress

_PICTURED = 24


@click.command("label")
@click.argument("captures", metavar="CAPTURES...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--grey", "--gray", required=True, metavar="x,y,w,h", help="A box on the card, in the frames' pixels."
)
@click.option("--blank", metavar="x,y,w,h", help="The box to blank.  [default: twice as wide and high]")
@click.option(
    "-o", "--output", default="dataset", type=options.PATH, metavar="DIR", help="The dataset to add to."
)
@click.option("--split", metavar="NAME", help="train or test, for these shots.")
@options.read_options
@options.report_option
@options.json_option
def command(reading: dict[str, Any], report: Path | None, as_json: bool, **arguments: Any) -> None:
    """Measure each shot's light on a grey card, blank the card, and add the shot to a dataset."""
    from isp.studies.batch import Failed
    from isp.studies.labelling import Labelled, Labeller

    labeller = Labeller(**arguments, pictured=_PICTURED if report else 0, **reading)
    labeller.guard.claim(report)
    with show_progress() as progress:
        outcomes = labeller.run(progress)
    labelled = [outcome for outcome in outcomes if isinstance(outcome, Labelled)]
    for outcome in labelled:
        if as_json:
            print_json(outcome.as_dict())
        else:
            say("{}: light {:.4f} {:.4f} {:.4f}".format(outcome.file, *outcome.light))
    for warning in labeller.dataset.warnings:
        warn(warning)
    if report:
        from isp.report.labels import write_report

        write_report(report, outcomes)
    announce_files(labelled and labeller.dataset.index, report)
    exit_on_failures(outcome.problem for outcome in outcomes if isinstance(outcome, Failed))
