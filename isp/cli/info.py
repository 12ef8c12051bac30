"""`isp info`."""

import click

from isp.cli import options
from isp.cli.output import print_facts, print_json

NOT_BUILT = "not built. Reinstall with a C compiler for full speed."


@click.command("info")
@options.json_option
def command(as_json: bool) -> None:
    """Show versions, the CPU and its features, and the backend in use."""
    from isp.studies.machine import info

    facts = info()
    if as_json:
        print_json(facts)
        return
    machine = facts["machine"] | {"features": " ".join(facts["machine"]["features"])}
    kernels = {
        "C kernels": " ".join(facts["c_instruction_sets"]) or NOT_BUILT,
        "backend": "{backend} ({instruction_set})".format(**facts),
    }
    print_facts(facts["versions"] | {name: value for name, value in machine.items() if value} | kernels)
