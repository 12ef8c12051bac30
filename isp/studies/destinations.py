"""Where the frames of a batch are written."""

import os
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from isp.errors import IspError
from isp.files import PathLike, is_stream
from isp.sources.images import OUTPUT_SUFFIXES
from isp.sources.inputs import Item
from isp.spelling import folded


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


def image_paths(output: PathLike, names: Sequence[str], image_type: str | None) -> list[Path] | None:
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
        return [path / f"{name}{suffix}" for name in names]
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise IspError(f"{output}: cannot write this type. End the name in {types}, or in / for a folder.")
    if image_type and path.suffix.lower() != suffix:
        raise IspError(f"{output}: its extension is not {suffix}. Leave --type out when naming a file.")
    if len(names) > 1:
        raise IspError(f"{output}: one file for {len(names)} frames. Give a folder as the output.")
    return [path]


def picture_path(output: PathLike | None, name: str) -> Path | None:
    """Where one picture goes, if anywhere. In a folder it is called `name`."""
    paths = None if output is None else image_paths(output, [name], None)
    return paths[0] if paths else None
