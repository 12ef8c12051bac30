"""The processors that a firmware's Makefile builds for, and the emulators that stand in for them."""

import shutil
from typing import NamedTuple

from isp.errors import IspError


class Family(NamedTuple):
    """A toolchain, an emulator, and the start-up code in `harness` that suits both."""

    name: str
    tools: str  # the prefix of gcc and size
    package: str  # Debian's, for those
    emulator: str
    shift: int  # with -icount, an instruction takes 2**shift ns. The counter in `harness` relies on it
    flags: str
    simd: str


class Processor(NamedTuple):
    name: str
    family: Family
    board: str  # as the emulator knows it
    ram: int  # where that has it
    ram_bytes: int
    mhz: float  # a usual clock
    # The fewest and the most cycles that an instruction is assumed to take on average, and why.
    cycles: tuple[float, float]
    because: str


_M = Family(
    "cortex_m",
    "arm-none-eabi-",
    "gcc-arm-none-eabi",
    "qemu-system-arm",
    7,
    "-mthumb -mfloat-abi=soft",
    "none",
)
_A = Family(
    "aarch64",
    "aarch64-linux-gnu-",
    "gcc-aarch64-linux-gnu",
    "qemu-system-aarch64",
    0,
    "-fno-pie",
    "neon",
)
_MIB = 1 << 20
_BUT = "but fewer in vector loops and on cache misses"
PROCESSORS = {
    processor.name: processor
    for processor in (
        Processor(
            "cortex-m4",
            _M,
            "mps2-an386",
            0x21000000,
            16 * _MIB,
            180,
            (1.2, 2.0),
            "it issues one at a time, and loads, branches and divisions take longer",
        ),
        Processor(
            "cortex-m7",
            _M,
            "mps2-an500",
            0x60000000,
            16 * _MIB,
            480,
            (0.7, 1.5),
            "it issues up to two at a time, and waits on cache misses",
        ),
        Processor(
            "cortex-a72",
            _A,
            "virt -m 2G -nic none",
            0x40200000,
            2040 * _MIB,
            1500,
            (0.5, 1.2),
            f"it starts up to three at a time, {_BUT}",
        ),
        Processor(
            "cortex-a76",
            _A,
            "virt -m 2G -nic none",
            0x40200000,
            2040 * _MIB,
            2400,
            (0.3, 0.8),
            f"it starts up to four at a time, {_BUT}",
        ),
    )
}


def processor_named(name: str) -> Processor:
    if not (processor := PROCESSORS.get(str(name).lower())):
        raise IspError(f"no processor is called {name!r}. Use {', '.join(PROCESSORS)}.")
    return processor


def require_tools(processor: Processor) -> None:
    """Raise unless all that builds for a processor and emulates it is installed."""
    family = processor.family
    needs = {
        "make": "make",
        f"{family.tools}gcc": family.package,
        family.emulator: "qemu-system-arm",
    }
    if missing := [program for program in needs if not shutil.which(program)]:
        raise IspError(
            f"{processor.name} needs {' and '.join(missing)}, which this machine lacks. "
            f"On Debian or Ubuntu: sudo apt-get install {' '.join(needs[program] for program in missing)}"
        )
