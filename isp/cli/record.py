"""`isp record`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import Output, warn
from isp.cli.progress import show_progress


@click.command("record")
@click.argument("source", metavar="INPUT", type=options.PATH)
@click.option(
    "--frames",
    type=int,
    metavar="N",
    help="How many frames to record.  [default: 1 of a camera, all of a file]",
)
@click.option(
    "-o",
    "--output",
    required=True,
    type=options.OUTPUT_FILE,
    metavar="FILE.isprec",
    help="The recording to write.",
)
@options.read_options
@options.output_options()
def command(out: Output, output: Path, **arguments: Any) -> None:
    """Record raw frames with their metadata. The recording is then an INPUT to any command.

    INPUT is pi, pi:1 or fake, with any options (pi:mode=1640x1232,exposure=10000,gain=2), or files.
    """
    from isp.sources.recorder import record

    with show_progress() as progress:
        made = record(output=output, progress=progress, **arguments)
    warn(*made.warnings)
    kind = "{}x{} {}".format(*made.size, made.format)
    facts = {"frames": f"{made.frames} of {kind}", "dropped": made.dropped, "sensor": made.sensor}
    out.show(lambda: asdict(made), [facts])
    out.finish(output, failures=filter(None, [made.problem]))
