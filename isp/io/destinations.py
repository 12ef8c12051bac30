"""Where outputs go when the product derives their names."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path

from isp.errors import IspError
from isp.io.files import OverwriteGuard, PathLike, is_stream
from isp.io.image_writer import OUTPUT_SUFFIXES
from isp.io.output_tag import has_tag
from isp.io.spelling import folded
from isp.sources.inputs import Item


def unique_names(items: Sequence[Item]) -> list[str]:
    """A name for each frame: its file's stem, then `-2`, `-3` where an earlier frame has that in any case."""
    taken: set[str] = set()
    endings: dict[str, Iterator[str]] = {}
    names = []
    for item in items:
        stem = item.path.stem if item.index is None else f"{item.path.stem}_{item.index:05}"
        stem = stem if stem.strip(".") else item.path.name or "frame"  # as a folder, ".." would lead out
        unused = endings.setdefault(folded(stem), (f"-{n}" if n > 1 else "" for n in count(1)))
        names.append(next(stem + end for end in unused if folded(stem + end) not in taken))
        taken.add(folded(names[-1]))
    return names


def numbered(path: Path, *, whole_name: bool = False) -> Iterator[Path]:
    """`path`, then the same with `-2`, `-3` before its extension, or after a folder's `whole_name`."""
    stem, suffix = (path.name, "") if whole_name else (path.stem, path.suffix)
    yield path
    yield from (path.with_name(f"{stem}-{number}{suffix}") for number in count(2))


def free_paths(
    paths: Sequence[Path], guard: OverwriteGuard, is_ours: Callable[[Path], bool] = has_tag
) -> list[Path]:
    """Derived names, each numbered if a file that the product did not write has it.

    One that is an input stays, for `guard` to refuse: in a folder of inputs, numbered outputs would be
    inputs to the next run, and pile up.
    """
    taken = {folded(str(path)) for path in paths}

    def is_replaceable(path: Path) -> bool:
        return not os.path.lexists(path) or is_ours(path)

    def choose(path: Path) -> Path:
        if is_replaceable(path) or guard.is_input(path):
            return path
        unplanned = (other for other in numbered(path) if folded(str(other)) not in taken)
        chosen = next(other for other in unplanned if is_replaceable(other) and not guard.is_input(other))
        taken.add(folded(str(chosen)))
        return chosen

    return [choose(path) for path in paths]


def free_path(path: Path, guard: OverwriteGuard, is_ours: Callable[[Path], bool] = has_tag) -> Path:
    """`free_paths` for one name."""
    return free_paths([path], guard, is_ours)[0]


def image_paths(
    output: PathLike, names: Sequence[str], image_type: str | None, guard: OverwriteGuard
) -> list[Path] | None:
    """`output` is a folder if it is one, ends in a slash or has no extension; otherwise a file.

    /dev/null stands for no images.
    """
    if os.path.realpath(output) == os.devnull:
        return None
    path, types = Path(output), ", ".join(OUTPUT_SUFFIXES)
    suffix = f".{(image_type or 'png').lower()}"
    if suffix not in OUTPUT_SUFFIXES:
        raise IspError(f"cannot write images of type {image_type!r}. Use {types.replace('.', '')}.")
    if os.path.isdir(path) or os.fspath(output).endswith(("/", os.sep)) or not path.suffix:
        if is_stream(path):
            raise IspError(
                f"{output}: a device or pipe. Give a file or a folder, or {os.devnull} for no images."
            )
        if os.path.isfile(path):
            raise IspError(f"{output}: a file, not a folder. Choose another output name.")
        return free_paths([path / f"{name}{suffix}" for name in names], guard)
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise IspError(f"{output}: cannot write this type. End the name in {types}, or in / for a folder.")
    if image_type and path.suffix.lower() != suffix:
        raise IspError(f"{output}: its extension is not {suffix}. Leave --type out when naming a file.")
    if len(names) > 1:
        raise IspError(f"{output}: one file for {len(names)} frames. Give a folder as the output.")
    return [path]


def picture_path(output: PathLike | None, name: str, guard: OverwriteGuard) -> Path | None:
    """Where one picture goes, if anywhere. In a folder it is called `name`."""
    paths = None if output is None else image_paths(output, [name], None, guard)
    return paths[0] if paths else None
