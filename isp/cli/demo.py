"""`isp demo`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import announce_files, print_facts, print_json, say, warn


@click.command("demo")
@click.option("-o", "--output", default="demo.png", metavar="FILE", help="The picture to write.")
@options.pipeline_options()
@options.report_option
@options.json_option
def command(output: str, settings: dict[str, Any], report: Path | None, as_json: bool) -> None:
    """Expose a photograph on a virtual Bayer sensor under a known daylight, and run the whole path on it."""
    from isp.io.outputs import free_path
    from isp.options import guard_inputs
    from isp.report.frames import frame_facts
    from isp.studies.demonstration import CAVEAT, SCENE, demo

    guard = guard_inputs([], settings)
    if not options.is_typed("output"):
        output = str(free_path(Path(output), guard))
    guard.claim(output, report)
    processed = demo(output, **settings).processed
    if report:
        from isp.report.frames import write_report

        write_report(report, [processed], [SCENE, CAVEAT])
    for warning in processed.result.warnings:
        warn(warning)
    if as_json:
        print_json(processed.as_dict())
    else:
        say(SCENE)
        print_facts(frame_facts(processed), indent="  ")
        say(CAVEAT)
    announce_files(report)
