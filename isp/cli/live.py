"""`isp live`."""

from dataclasses import asdict
from typing import Any

import click

from isp.cli import INTERRUPTED, options
from isp.cli.output import Output, note, warn
from isp.cli.progress import show_progress
from isp.report.tables import number


@click.command("live")
@click.argument("source", metavar="[INPUT]", default="pi", type=options.PATH)
@click.option("--frames", type=int, metavar="N", help="Stop after this many frames.  [default: at Ctrl-C]")
@click.option("--serve/--no-serve", default=True, help="Serve the page.")
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="The address to listen on. 0.0.0.0 opens the page to the network.",
)
@click.option("--port", default=8000, metavar="N", help="The port to listen on. 0 takes a free one.")
@click.option("--apply", is_flag=True, help="Set the camera's gains and exposure, in place of its own.")
@click.option(
    "--snapshots",
    default="snapshots/",
    type=options.PATH,
    metavar="DIR",
    help="The folder to save snapshots in.",
)
@click.option(
    "--fps", type=float, metavar="N", help="The frame rate.  [default: the input's; 0.5 for stills]"
)
@click.option(
    "--target",
    type=options.PATH,
    metavar="FILE.toml",
    help="A target file with the loop's tuning and delays.",
)
@click.option("--interval", type=int, metavar="K", help="Recognise every K-th frame.  [default: 4]")
@options.demosaic_option
@options.read_options
@options.pipeline_options()
@options.output_options()
def command(out: Output, **arguments: Any) -> int:
    """Run the frame loop on a camera, a recording or a folder, and show it in a browser.

    INPUT is pi by default. A camera takes options: pi:1,mode=1640x1232,gain=2. Without a camera, try
    fake.
    """
    from firmware_sim.live.run import live
    from isp.report.frames import triple
    from isp.report.simulation import describe_exposure

    warned: list[str] = []

    def announce(session: Any, address: str | None) -> None:
        warned.extend(session.warnings)
        warn(*warned)
        if address:
            note(
                f"Sensor {session.feed.sample.frame.sensor.name}. The page is at {address} and Ctrl-C stops."
            )

    with show_progress() as progress:
        summary = live(**arguments, ready=announce, progress=progress)
    warn(*summary.warnings[len(warned) :])
    counts = {"frames": summary.frames, "dropped": summary.dropped, "late": summary.late}
    gains = triple(summary.gains) if summary.gains else "-"
    facts = {**counts, "fps": number(summary.fps, 1), "gains": gains}
    exposure = describe_exposure(summary.exposure_time, summary.analogue_gain, summary.digital_gain)
    facts |= {"exposure": exposure, "sensor": summary.sensor}
    out.show(lambda: asdict(summary), [facts])
    out.finish(failures=summary.problems)
    return INTERRUPTED if summary.interrupted else 0
