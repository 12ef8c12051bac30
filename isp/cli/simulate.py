"""`isp simulate`."""

from pathlib import Path
from typing import Any

import click

from isp.cli import options
from isp.cli.output import Output, warn
from isp.cli.progress import show_progress

_LARGEST_SHOWN = 10


@click.command("simulate")
@click.argument("inputs", metavar="[INPUT]...", nargs=-1, type=options.PATH)
@click.option(
    "--target",
    type=options.PATH,
    metavar="FILE",
    help="A TOML file of the device's frame rate, memory, delays and costs, or a profile's JSON.",
)
@click.option(
    "--scenario",
    metavar="NAME",
    help="Make a sequence from the first frame: still, light-step, pan, cut or exposure-step.",
)
@click.option(
    "--frames",
    type=int,
    metavar="N",
    help="How many frames to simulate.  [default: all, or 120 of a scenario]",
)
@click.option(
    "--interval", type=int, metavar="K", help="Recognise every K-th frame.  [default: the target's]"
)
@click.option("--spread/--no-spread", default=None, help="Share a recognition among its interval's frames.")
@click.option("--lock-at", type=int, metavar="N", help="Lock the gains and the exposure before this frame.")
@click.option("--fit", is_flag=True, help="Find the shortest interval that keeps any frame in time.")
@click.option("--seed", default=0, metavar="N", help="The seed of a scenario's noise.")
@click.option(
    "--step",
    type=float,
    metavar="FACTOR",
    help="The factor by which exposure-step changes the light.  [default: 0.25]",
)
@click.option("--flicker", default=0, metavar="HZ", help="Light a scenario with a lamp on 50 or 60 Hz mains.")
@options.read_options
@options.pipeline_options()
@options.output_options("--csv", "--report")
def command(out: Output, inputs: tuple[Path, ...], target: Path | None, **arguments: Any) -> None:
    """Run the frame loop in simulated time, on a sequence of frames or on a scenario made from one.

    With no INPUT, the frame is the demo's. It exits with 1 if the target is not met.
    """
    from firmware_sim import load_target, simulate
    from isp.options import guard_inputs
    from isp.report.simulation import memory_table, simulation_facts, simulation_verdict, write_report

    device = load_target(target)
    out.claim(guard_inputs([*inputs, *filter(None, [target, device.profile])], arguments))
    with show_progress() as progress:
        ran = simulate(inputs or None, device, **arguments, progress=progress)
    warn(*ran.warnings)
    memory = memory_table(ran, _LARGEST_SHOWN)
    out.show(ran.as_dict, [simulation_verdict(ran), "", simulation_facts(ran), "", memory])
    out.finish(
        rows=ran.rows, page=lambda path: write_report(path, ran), failures=[*ran.problems, *ran.shortfalls()]
    )
