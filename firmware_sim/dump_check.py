"""A device's dumps against the model: what `isp export --check` does."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from firmware_sim.golden import Vector
from firmware_sim.handover import MANIFEST, recompute
from firmware_sim.vector_files import decode_hex, encode_hex
from isp.errors import IspError, blame
from isp.files import PathLike

REQUIREMENTS = ("any", "c", "all")
_MOST_HEX_BYTES = 64  # for a value, with its share of the comments


@dataclass(frozen=True)
class Mismatch:
    stage: str
    file: str
    element: int  # the first that differs, counted by rows
    index: tuple[int, ...] | None  # its place in the stage's shape; None past the end
    expected: int | None
    got: int | None  # None where the dump has ended, or holds x or z
    differing: int
    values: int  # in the stage
    dumped: int

    def __str__(self) -> str:
        place = f"{self.file}: {self.stage} differs first at element {self.element}"
        if self.element == min(self.values, self.dumped):
            return f"{place}: the dump has {self.dumped} values, and the stage {self.values}."
        got = "unknown bits" if self.got is None else self.got
        return (
            f"{place} {list(self.index or ())}: the model has {self.expected}, the dump {got}. "
            f"{self.differing} of {self.values} values differ."
        )


@dataclass(frozen=True)
class DumpCheck:
    stages: dict[str, str]  # in the pipeline's order: "same", "differs" or "no dump"
    mismatches: list[Mismatch]  # in that order too, so the first is the one to chase
    missing: list[str]  # stages that were required and have no dump

    def failures(self) -> list[str]:
        lacking = [f"no dump of {', '.join(self.missing)}. Write each as STAGE.bin or STAGE.hex."]
        return [*map(str, self.mismatches[:1]), *(lacking if self.missing else [])]

    def as_dict(self) -> dict[str, Any]:
        first = asdict(self.mismatches[0]) if self.mismatches else None
        return {"passed": not self.failures(), "first": first, **asdict(self)}


def check_dumps(dumps: PathLike, against: PathLike | None = None, require: str = "any") -> DumpCheck:
    """Compare each `STAGE.bin` and `STAGE.hex` in `dumps` with the model's output for an export's input.

    `against` is the export's folder, by default `dumps` itself. `require` names the stages that must have
    a dump: "any", "c" (those that the C kernels give) or "all".
    """
    if require not in REQUIREMENTS:
        raise IspError(f"cannot require {require!r}. Use {', '.join(REQUIREMENTS)}.")
    with blame(dumps):
        files = {path.name.lower(): path for path in Path(dumps).iterdir() if path.is_file()}
    if against is None and MANIFEST not in files:
        raise IspError(f"{dumps}: there is no {MANIFEST} here. Name the export's folder with --against.")
    stages, mismatches, missing = {}, [], []
    for vector in recompute(Path(against or dumps)):
        paths = [files[name] for name in (f"{vector.name}.bin", f"{vector.name}.hex") if name in files]
        found = [mismatch for path in paths if (mismatch := _compare(vector, path))]
        stages[vector.name] = "differs" if found else "same" if paths else "no dump"
        mismatches += found
        if not paths and (require == "all" or (require == "c" and vector.c_kernel)):
            missing.append(vector.name)
    if set(stages.values()) == {"no dump"}:
        raise IspError(f"{dumps}: no dumps. Write STAGE.bin or STAGE.hex, for any of {', '.join(stages)}.")
    return DumpCheck(stages, mismatches, missing)


def _compare(vector: Vector, path: Path) -> Mismatch | None:
    expected = vector.values.ravel()
    with blame(path):
        got, known, dumped = _read(path, expected)
    shared = min(len(got), len(expected))
    differs = (got[:shared] != expected[:shared]) | ~known[:shared]
    if not differs.any() and dumped == len(expected):
        return None
    first = int(differs.argmax()) if differs.any() else shared
    inside = first < len(expected)
    return Mismatch(
        vector.name,
        str(path),
        first,
        tuple(map(int, np.unravel_index(first, vector.values.shape))) if inside else None,
        int(expected[first]) if inside else None,
        int(got[first]) if first < len(got) and known[first] else None,
        int(differs.sum()) + abs(dumped - len(expected)),
        len(expected),
        dumped,
    )


def _read(path: Path, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The values as far as they matter, which of them are known, and how many the file has."""
    size = path.stat().st_size
    if path.suffix.lower() == ".bin":
        if size % expected.itemsize:
            raise IspError(f"{size} bytes are no whole number of {expected.dtype.name}. Dump it again.")
        got = np.fromfile(path, expected.dtype, len(expected) + 1)
        return got, np.ones(len(got), np.bool_), size // expected.itemsize
    if size > _MOST_HEX_BYTES * len(expected) + (1 << 16):
        raise IspError(f"{size} bytes are too many for {len(expected)} values. Dump only this stage.")
    with open(path, "rb") as file:  # comparing the text is much faster than decoding it
        if all(file.read(len(run)) == run for run in encode_hex(expected)) and not file.read(1):
            return expected, np.ones(len(expected), np.bool_), len(expected)
    got, known = decode_hex(path.read_bytes(), expected.dtype)
    return got, known, len(got)
