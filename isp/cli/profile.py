"""`isp profile`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import Output, warn
from isp.cli.progress import show_progress


@click.command("profile")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=options.PATH)
@click.option("--frames", default=200, metavar="N", help="How many frames to time.")
@click.option("--fps", default=30.0, metavar="RATE", help="The frame rate whose period is the budget.")
@click.option("--staged", is_flag=True, help="Time the front end's fused stages one by one.")
@click.option("--worst-case", is_flag=True, help="Force the stages that run only after a detection.")
@click.option("--preview/--no-preview", default=True, help="Render the preview.")
@click.option("--trace", type=options.OUTPUT_FILE, metavar="FILE.json", help="Write a trace for Perfetto.")
@click.option(
    "--baseline", type=options.PATH, metavar="FILE.json", help="Fail if slower than this --json output."
)
@click.option("--tolerance", default=0.2, metavar="SHARE", help="How much slower than the baseline may pass.")
@options.read_options
@options.pipeline_options("--backend", "--precision")
@options.output_options("--csv", "--report")
def command(
    out: Output,
    inputs: tuple[Path, ...],
    trace: Path | None,
    baseline: Path | None,
    tolerance: float,
    **arguments: Any,
) -> None:
    """Time each stage of the pipeline on the first frames of INPUT, on one thread."""
    from isp.options import guard_inputs
    from isp.report.profile import profile_facts, profile_tables, profile_verdicts, write_report
    from isp.report.trace import write_trace
    from isp.studies.baseline import Baseline
    from isp.studies.profiling import profile

    out.claim(guard_inputs([*inputs, *filter(None, [baseline])], arguments), trace)
    earlier = Baseline.load(baseline) if baseline else None
    with show_progress() as progress:
        measured = profile(inputs, **arguments, progress=progress)
    slowdowns = earlier.slowdowns(measured.as_dict(), tolerance) if earlier else []
    warn(*measured.warnings)
    if trace:
        write_trace(trace, measured)
    out.show(
        lambda: measured.as_dict() | ({"slowdowns": slowdowns} if earlier else {}),
        [*profile_verdicts(measured), "", profile_facts(measured), "", *profile_tables(measured)],
    )
    out.finish(
        trace,
        rows=measured.rows,
        page=lambda path: write_report(path, measured, slowdowns),
        closing=f"No stage is slower than in {baseline}." if earlier and not slowdowns else "",
        failures=[*measured.problems, *slowdowns],
    )
