"""`isp label`."""

from typing import Any

import click

from isp.cli import options
from isp.cli.output import Output, warn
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
@click.option("--split", metavar="NAME", help="The split to put these shots in: train or test.")
@options.read_options
@options.output_options("--report")
def command(out: Output, **arguments: Any) -> None:
    """Measure each shot's light on a grey card, blank the card, and add the shot to a dataset."""
    from isp.report.labels import write_report
    from isp.studies.batch import Failed
    from isp.studies.labelling import Labelled, Labeller

    labeller = Labeller(**arguments, pictured=_PICTURED if out.report else 0)
    out.claim(labeller.guard)
    with show_progress() as progress:
        outcomes = labeller.run(progress)
    labelled = [outcome for outcome in outcomes if isinstance(outcome, Labelled)]
    for shot in labelled:
        out.show(shot.as_dict, ["{}: light {:.4f} {:.4f} {:.4f}".format(shot.file, *shot.light)])
    warn(*labeller.dataset.warnings)
    problems = [outcome.problem for outcome in outcomes if isinstance(outcome, Failed)]
    index = labeller.dataset.index if labelled else None
    out.finish(index, page=lambda path: write_report(path, outcomes), failures=problems)
