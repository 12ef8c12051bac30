"""`isp demo`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import Output, warn


@click.command("demo")
@click.option("-o", "--output", default="demo.png", metavar="FILE", help="The picture to write.")
@options.pipeline_options()
@options.output_options("--report")
def command(out: Output, output: str, **arguments: Any) -> None:
    """Expose a photograph on a virtual Bayer sensor under a known daylight, and run the whole path on it."""
    from isp.io.outputs import free_path
    from isp.options import guard_inputs
    from isp.report.frames import frame_facts, write_report
    from isp.studies.demonstration import CAVEAT, SCENE, demo

    guard = guard_inputs([], arguments)
    if not options.is_typed("output"):
        output = str(free_path(Path(output), guard))
    out.claim(guard, output)
    processed = demo(output, **arguments).processed
    warn(*processed.result.warnings)
    out.show(processed.as_dict, [SCENE, frame_facts(processed), CAVEAT], indent="  ")
    out.finish(page=lambda path: write_report(path, [processed], [SCENE, CAVEAT]))
