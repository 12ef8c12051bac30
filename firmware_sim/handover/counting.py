"""The instructions of each stage on an emulated processor: what `isp profile --cpu` does."""

import math
import os
import re
import subprocess
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

from firmware_sim.handover.golden import as_kernels_take, fixed_point_pipeline, is_alike
from firmware_sim.handover.kept_kernels import kept_kernels
from firmware_sim.handover.library import Library
from firmware_sim.handover.processors import Processor, processor_named, require_tools
from isp.errors import IspError, require_range
from isp.frame import Frame
from isp.io.files import PathLike, write_bytes
from isp.model import Model
from isp.options import Inputs, split_options
from isp.parallel import Progress
from isp.pipeline import Pipeline
from isp.precision import Precision
from isp.result import Result
from isp.stage import rows_of
from isp.studies.baseline import COUNTS_VERSION
from isp.studies.profiling import (
    FRAMES_HELD,
    ProfileOptions,
    fingerprints,
    profile_mode,
    read_frames,
    require_light,
    warnings_of,
)
from isp.studies.profiling.worst_case import WorstCasePipeline, refinable

Kernels = Counter[str]  # instructions, by a kernel's name
_OUT = "build"


@dataclass(frozen=True, eq=False)
class Counts:
    """Those of the frame that took the most."""

    processor: Processor
    mhz: float
    fps: float
    stages: dict[str, Kernels]
    frame: str
    totals: list[tuple[str, int]]  # of every frame, with its name
    memory: dict[str, int]
    tools: dict[str, str]  # the versions of the compiler and the emulator
    mode: dict[str, Any]
    fingerprints: dict[str, str]
    warnings: list[str]
    problems: list[str]  # a line for each input that could not be read

    @property
    def assumptions(self) -> str:
        (fewest, most), processor = self.processor.cycles, self.processor
        return (
            f"The instructions are exact, and the milliseconds an estimate. It assumes {self.mhz:g} MHz, "
            f"no other work, no wait states, and {fewest:g} to {most:g} cycles an instruction: "
            f"{processor.because}. "
            "Those cycles were not measured on a board, and external flash or RAM can take more."
        )

    def as_dict(self) -> dict[str, Any]:
        total, budget = self._figures("total", max(count for _, count in self.totals)), 1000 / self.fps
        return {
            "version": COUNTS_VERSION,
            "cpu": self.processor.name,
            "name": "{} ({instruction_set}), {precision}".format(self.processor.name, **self.mode),
            "mode": self.mode,
            "stages": [
                self._figures(name, kernels.total()) | {"kernels": dict(kernels)}
                for name, kernels in self.stages.items()
            ],
            "total": total,
            "slowest_stage": max(self.stages, key=lambda name: self.stages[name].total()),
            "meets_budget": (
                None
                if total["estimated_min_ms"] <= budget < total["estimated_max_ms"]
                else total["estimated_max_ms"] <= budget
            ),
            "estimate": {
                "mhz": self.mhz,
                "cycles_per_instruction": list(self.processor.cycles),
                "assumptions": self.assumptions,
            },
            "memory": self.memory,
            "frame": self.frame,
            "inputs": [name for name, _ in self.totals],
            "frame_instructions": [count for _, count in self.totals],
            "fps": self.fps,
            "tools": self.tools,
            "fingerprints": self.fingerprints,
            "warnings": self.warnings,
        }

    def rows(self) -> list[dict[str, Any]]:
        """A row for each stage and for the total, for `write_csv`."""
        counts = {name: kernels.total() for name, kernels in self.stages.items()}
        counts["total"] = sum(counts.values())
        return [{"cpu": self.processor.name, **self._figures(*each)} for each in counts.items()]

    def _figures(self, name: str, instructions: int) -> dict[str, Any]:
        least, most = (instructions * cycles / self.mhz / 1000 for cycles in self.processor.cycles)
        return {
            "name": name,
            "instructions": instructions,
            "estimated_min_ms": least,
            "estimated_max_ms": most,
        }


def count_instructions(
    source: Inputs | Frame | list[Frame],
    cpu: str,
    *,
    mhz: float | None = None,
    frames: int = FRAMES_HELD,
    fps: float = 30,
    staged: bool = False,
    worst_case: bool = True,
    backend: str = "auto",
    precision: Precision | PathLike = "fixed",
    progress: Progress | None = None,
    **options: Unpack[ProfileOptions],
) -> Counts:
    """Cross-compile the firmware library, and run it once on each of the first frames of `source` under QEMU.

    Parameters
    ----------
    cpu
        "cortex-m4", "cortex-m7", "cortex-a72" or "cortex-a76".
    mhz
        The clock of the estimate. By default a usual one for that processor.
    backend
        "c-scalar" leaves the hand-written NEON out.
    frames, fps, staged, worst_case, precision, **options
        As for `isp.profile`.
    """
    processor = processor_named(cpu)
    mhz, simd = processor.mhz if mhz is None else mhz, _simd(processor, backend)
    require_range("mhz", mhz, 1, 10_000)
    require_range("frames", frames, 1, 10**9, whole=True)
    if not 0 < fps < math.inf:
        raise IspError(f"{fps:g} frames a second. Give a rate above 0.")
    reader, settings = split_options({**options, "staged": staged, "precision": precision})
    pipeline = fixed_point_pipeline(settings, WorstCasePipeline if worst_case else Pipeline)
    require_tools(processor)
    compiler = _version(f"{processor.family.tools}gcc")
    held, problems = read_frames(source, reader, min(frames, FRAMES_HELD))
    taken = [as_kernels_take(refinable(frame) if worst_case else frame) for frame in held]
    alike = [frame for frame in taken if is_alike(frame, taken[0])]
    library = Library(pipeline, alike[0])
    results = [pipeline.process(frame) for frame in reversed(alike)]  # the first stays in the workspace
    if worst_case:
        require_light(alike[0], results)
    with TemporaryDirectory(prefix="isp-") as folder:
        expected = _checksum(pipeline, results[-1])
        for name, text in library.files(pipeline.work.statistics, alike).items():
            write_bytes(Path(folder, name), text.encode())
        write_bytes(Path(folder, "input.bin"), *(rows_of(frame).data for frame in alike))
        with kept_kernels(Path(folder), Path(folder, _OUT), f"{compiler} {processor.name} {simd}"):
            printed = _make_count(folder, processor, simd, progress)
    checksums, counted = _parse(printed, library)
    if checksums[0] != expected:
        raise IspError(
            f"on {processor.name} the library did not give the model's picture, so its counts mean nothing. "
            f"To find the stage, run isp export --firmware, and there make check CPU={processor.name}."
        )
    totals = [sum(kernels.total() for kernels in stages.values()) for stages in counted]
    flash, ram, stack = map(int, re.findall(r"\d+", printed[printed.index("flash: ") :])[:3])
    mode = profile_mode(held[0], settings, worst_case)
    return Counts(
        processor,
        mhz,
        fps,
        counted[most := totals.index(max(totals))],
        alike[most].name,
        [(frame.name, total) for frame, total in zip(alike, totals, strict=True)],
        {"flash_bytes": flash, "ram_bytes": ram, "stack_bytes": stack, "frame_bytes": alike[0].pixels.nbytes},
        {"compiler": compiler, "emulator": _version(processor.family.emulator)},
        mode
        | {
            "precision": pipeline.precision.name,
            "backend": "c",
            "instruction_set": simd.replace("none", "scalar"),
        },
        fingerprints(settings.awb, pipeline.estimator, Model.load(settings.model)),
        warnings_of(results, len(held), len(alike)),
        problems,
    )


def _simd(processor: Processor, backend: str) -> str:
    own = processor.family.simd
    choices = {"auto": own, "c": own, f"c-{own}": own, "c-scalar": "none"}
    if backend not in choices.keys() - {"c-none"}:
        raise IspError(f"{processor.name} does not run the backend {backend!r}. Use c or c-scalar.")
    return choices[backend]


def _checksum(pipeline: Pipeline, result: Result) -> int:
    picture = b"" if result.image is None else result.image.tobytes()
    return zlib.adler32(pipeline.work.light.astype("<i8").tobytes() + picture)


def _make_count(folder: str, processor: Processor, simd: str, progress: Progress | None) -> str:
    """Return what `make count` prints. Neither the user's flags nor a newer compiler's warnings affect it."""
    make = ["make", "--silent", "--jobs=2", f"CPU={processor.name}", f"SIMD={simd}", "CFLAGS=-Wno-error"]
    environment = {
        name: os.environ[name] for name in ("PATH", "TMPDIR", "LD_LIBRARY_PATH") if name in os.environ
    }
    goals = "size", "count"
    for done, goal in enumerate(goals):
        if progress:
            progress("compiling and counting", done, len(goals))
        ran = subprocess.run(
            [*make, f"OUT={_OUT}", goal],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if ran.returncode:
            raise IspError(_failure(processor, ran.stderr))
    return ran.stdout + ran.stderr  # the emulator's console is the latter


def _failure(processor: Processor, printed: str) -> str:
    if "do not fit the board's RAM" in printed:
        return (
            f"the buffers need more than the emulated {processor.name}'s {processor.ram_bytes >> 20} MiB. "
            "Leave --staged out, or give a smaller frame."
        )
    lines = printed.splitlines() or [""]
    cause = next((line for line in lines if re.search("error|overflowed|qemu", line)), lines[0])
    return (
        f"the library failed for {processor.name} ({cause.strip()[:300]}). "
        f"To see more, run isp export --firmware, and there make check CPU={processor.name}."
    )


def _parse(printed: str, library: Library) -> tuple[list[int], list[dict[str, Kernels]]]:
    """Return each frame's checksum and stages. As in a timed profile, one with no output joins the next."""
    checksums, frames, calls = [], [], dict[str, Kernels]()
    for word, *rest in filter(None, map(str.split, printed.splitlines())):
        if word == "kernel":
            calls.setdefault(library.stages[int(rest[0])], Kernels())[rest[1]] += int(rest[2])
        elif word == "frame":
            checksums.append(int(rest[0]))
            frames.append(_joined(calls, library))
            calls = {}
    return checksums, frames


def _joined(calls: dict[str, Kernels], library: Library) -> dict[str, Kernels]:
    stages, waiting = dict[str, Kernels](), Kernels()
    for stage in library.pipeline.chain.stages:
        waiting.update(calls.get(stage.name, {}))
        if stage.name in calls and stage.output is not None:
            stages[stage.name], waiting = waiting, Kernels()
    stages[next(reversed(stages))].update(waiting)
    return stages


def _version(program: str) -> str:
    return subprocess.check_output([program, "--version"], text=True, errors="replace").splitlines()[0]
