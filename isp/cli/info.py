"""`isp info`."""

import click

from isp.cli import options
from isp.cli.output import Output

NOT_BUILT = "not built. Reinstall with a C compiler for full speed."


@click.command("info")
@options.output_options()
def command(out: Output) -> None:
    """Show versions, the CPU and its features, and the backend in use."""
    from isp.studies.profiling.machine import info

    facts = info()
    machine = facts["machine"] | {"features": " ".join(facts["machine"]["features"])}
    kernels = {
        "C kernels": " ".join(facts["c_instruction_sets"]) or NOT_BUILT,
        "backend": "{backend} ({instruction_set})".format(**facts),
    }
    out.show(
        lambda: facts, [facts["versions"] | {key: fact for key, fact in machine.items() if fact} | kernels]
    )
