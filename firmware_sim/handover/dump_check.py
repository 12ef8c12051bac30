"""A device's dumps against an export's vectors: what `isp export --check` does."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from firmware_sim.handover.formats import MANIFEST, Entry, Manifest, decode_hex, encode_hex
from isp.errors import IspError, blame
from isp.io.files import PathLike

REQUIREMENTS = ("any", "c", "all")
_MOST_HEX_BYTES = 64  # for a value, with its share of the comments


@dataclass(frozen=True)
class Mismatch:
    stage: str
    file: str
    element: int | None  # the first that differs, by rows; None where only the stage's hash is left
    index: tuple[int, ...] | None  # its place in the stage's shape; None past the end
    expected: int | None
    got: int | None  # None where the dump has ended, or holds x or z
    differing: int | None
    values: int  # in the stage
    dumped: int

    def __str__(self) -> str:
        if self.element is None:
            return (
                f"{self.file}: {self.stage} differs from its hash, and the export has no copy left to show "
                "where. Keep the dumps in a folder of their own, and name a whole export with --against."
            )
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
    """Compare each `STAGE.bin` and `STAGE.hex` in `dumps` with the vectors that an export stores.

    `against` is the export's folder, by default `dumps` itself. There only a file that differs is known to
    be a dump, so such a check can fail but never pass. `require` names the stages that must have a dump:
    "any", "c" (those of the firmware library, unless it is staged) or "all".
    """
    if require not in REQUIREMENTS:
        raise IspError(f"cannot require {require!r}. Use {', '.join(REQUIREMENTS)}.")
    files, folder = _files_in(dumps), Path(against or dumps)
    if against is None and MANIFEST not in files:
        raise IspError(f"{dumps}: there is no {MANIFEST} here. Name the export's folder with --against.")
    manifest, stored = Manifest.read(folder), _files_in(folder)
    in_place = folder.samefile(dumps)
    _exported_values(manifest.input, stored, in_place=False)
    stages, mismatches, missing = {}, [], []
    for entry in manifest.stages:
        expected, paths = _exported_values(entry, stored, in_place), _paths(entry, files)
        found = [mismatch for path in paths if (mismatch := _compare(entry, expected, path))]
        stages[entry.name] = "differs" if found else "same" if paths and not in_place else "no dump"
        mismatches += found
        if not paths and (require == "all" or (require == "c" and entry.in_c)):
            missing.append(entry.name)
    if in_place and not mismatches:
        raise IspError(
            f"{dumps}: nothing differs, but this is the export itself, where a correct dump cannot be told "
            "from a missing one. Give a folder of dumps alone, and name the export with --against."
        )
    if set(stages.values()) == {"no dump"}:
        raise IspError(f"{dumps}: no dumps. Write STAGE.bin or STAGE.hex, for any of {', '.join(stages)}.")
    return DumpCheck(stages, mismatches, missing)


class _Contents(NamedTuple):
    values: np.ndarray  # as far as they matter
    known: np.ndarray  # False where a simulator wrote x or z
    length: int  # of the whole file, in values

    def are_exported(self, entry: Entry) -> bool:
        return bool(self.known.all()) and entry.matches(self.values)


def _files_in(folder: PathLike) -> dict[str, Path]:
    with blame(folder):
        return {path.name.lower(): path for path in Path(folder).iterdir() if path.is_file()}


def _paths(entry: Entry, files: dict[str, Path]) -> list[Path]:
    return [files[name] for name in map(str.lower, entry.file_names) if name in files]


def _exported_values(entry: Entry, files: dict[str, Path], in_place: bool) -> np.ndarray | None:
    """Return a vector from whichever of its two files has the manifest's hash; None if neither is left.

    A file with another hash is refused, unless the dumps lie `in_place`, where it is taken for one.
    """
    values = None
    for path in _paths(entry, files):
        try:
            contents = _read(path, entry, values)
        except IspError:
            contents = None
        if contents and (contents.values is values or contents.are_exported(entry)):
            values = contents.values
        elif not in_place:
            raise IspError(
                f"{path}: {entry.name} is no longer as it was exported: its hash is not the manifest's. "
                "Restore the file, or run isp export again."
            )
    return values


def _compare(entry: Entry, expected: np.ndarray | None, path: Path) -> Mismatch | None:
    got, known, dumped = contents = _read(path, entry, expected)
    if expected is None:
        unlocated = Mismatch(entry.name, str(path), None, None, None, None, None, entry.size, dumped)
        return None if contents.are_exported(entry) else unlocated
    shared = min(len(got), len(expected))
    differs = (got[:shared] != expected[:shared]) | ~known[:shared]
    if not differs.any() and dumped == len(expected):
        return None
    first = int(differs.argmax()) if differs.any() else shared
    inside = first < len(expected)
    return Mismatch(
        entry.name,
        str(path),
        first,
        tuple(map(int, np.unravel_index(first, entry.shape))) if inside else None,
        int(expected[first]) if inside else None,
        int(got[first]) if first < len(got) and known[first] else None,
        int(differs.sum()) + abs(dumped - len(expected)),
        len(expected),
        dumped,
    )


def _read(path: Path, entry: Entry, expected: np.ndarray | None) -> _Contents:
    with blame(path):
        size = path.stat().st_size
        if path.suffix.lower() == ".bin":
            length, rest = divmod(size, entry.dtype.itemsize)
            if rest:
                raise IspError(f"{size} bytes are no whole number of {entry.dtype.name}. Dump it again.")
            got = np.fromfile(path, entry.dtype, min(entry.size + 1, length))
            return _Contents(got, np.ones(len(got), np.bool_), length)
        if size > _MOST_HEX_BYTES * entry.size + (1 << 16):
            raise IspError(f"{size} bytes are too many for {entry.size} values. Dump only this stage.")
        if expected is not None:
            with open(path, "rb") as file:  # comparing the text is much faster than decoding it
                if all(file.read(len(run)) == run for run in encode_hex(expected)) and not file.read(1):
                    return _Contents(expected, np.ones(len(expected), np.bool_), len(expected))
        got, known = decode_hex(path.read_bytes(), entry.dtype)
        return _Contents(got, known, len(got))
