"""What the software runs on: versions, the processor, and a board's clock and temperature."""

import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import Any

from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

from isp import __version__
from isp.fixed.backend import native_instruction_sets, select

_LIBRARIES = ("numpy", "numba", "cffi", "rawpy")
_VECTOR_FEATURES = ("sse4.2", "avx", "avx2", "fma", "avx512f", "neon", "dotprod", "sve")
_CPUFREQ = "sys/devices/system/cpu/cpu0/cpufreq"
# Bits of the Raspberry Pi firmware's word, as `vcgencmd get_throttled` prints it; 16 higher is "since boot".
_THROTTLING = ("under-voltage", "frequency capped", "throttled", "soft temperature limit")


def info() -> dict[str, Any]:
    """Return the versions, the machine, and the backend that `auto` picks."""
    backend = select()
    return {
        "versions": {"viewfinder-isp": __version__, "python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
        "machine": describe_machine(),
        "backend": backend.name,
        "instruction_set": backend.instruction_set,
        "c_instruction_sets": native_instruction_sets(),
    }


def describe_machine(root: Path = Path("/")) -> dict[str, Any]:
    """Return the board, the CPU and the system. `board` is None without a device tree."""
    named = re.search(r"^model name\s*: (.+)$", _read(root / "proc/cpuinfo") or "", re.MULTILINE)
    features = get_host_cpu_features()
    return {
        "board": _read(root / "proc/device-tree/model"),
        "cpu": named[1] if named else get_host_cpu_name(),
        "architecture": platform.machine(),
        "cores": os.cpu_count(),
        "features": [name for name in _VECTOR_FEATURES if features.get(name)],
        "system": f"{platform.system()} {platform.release()}",
    }


def board_state(root: Path = Path("/")) -> dict[str, Any]:
    """Return the governor, clock, temperature and throttling, or None for any that is not reported."""
    kilohertz = _read(root / _CPUFREQ / "scaling_cur_freq")
    millidegrees = _read(root / "sys/class/thermal/thermal_zone0/temp")
    return {
        "governor": _read(root / _CPUFREQ / "scaling_governor"),
        "clock_mhz": int(kilohertz) / 1000 if kilohertz and kilohertz.isdigit() else None,
        "temperature_c": int(millidegrees) / 1000 if millidegrees else None,
        "throttling": _throttling(),
    }


def nanoseconds_waited() -> int:
    """Return how long this thread has been ready to run while other work had the processor; 0 off Linux."""
    counters = _read(Path("/proc/thread-self/schedstat"))
    return int(counters.split()[1]) if counters else 0


def _throttling() -> list[str] | None:
    """Return what a Raspberry Pi's firmware says about throttling, or None on other machines."""
    try:
        answer = subprocess.check_output(["vcgencmd", "get_throttled"], stderr=subprocess.DEVNULL, timeout=2)
        word = int(answer.removeprefix(b"throttled="), 16)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return [
        name + when
        for shift, when in ((0, ""), (16, " since boot"))
        for bit, name in enumerate(_THROTTLING)
        if word >> (shift + bit) & 1
    ]


def _read(path: Path) -> str | None:
    try:
        return path.read_text("utf-8", "replace").strip("\0\n ")
    except OSError:
        return None
