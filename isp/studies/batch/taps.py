"""Each stage's output at full depth, as .npy files with a manifest of their formats."""

import json
import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from isp.context import as_image, viewfinder_size
from isp.errors import IspError
from isp.frame import Frame
from isp.io.documents import parse_json
from isp.io.files import OverwriteGuard, all_or_none, atomic_output, discard, read_limited, write_bytes
from isp.io.outputs import free_path, numbered
from isp.io.spelling import folded
from isp.pipeline import Pipeline
from isp.result import Result

FORMAT_VERSION = 1
_MANIFEST, _MAX_MANIFEST_BYTES = "manifest.json", 1 << 20


def taps_folders(parent: Path, names: Sequence[str]) -> list[Path]:
    """A folder for each frame. It is numbered if a file, or a folder with another manifest, has the name."""
    taken, folders = set(map(folded, names)), []
    for name in names:
        unplanned = (
            folder
            for folder in numbered(parent / name, whole_name=True)
            if folder.name == name or folded(folder.name) not in taken
        )
        folders.append(next(filter(_takes_taps, unplanned)))
        taken.add(folded(folders[-1].name))
    return folders


def process_with_taps(
    pipeline: Pipeline, frame: Frame, folder: Path, guard: OverwriteGuard, exposure_gain: float | None = None
) -> Result:
    """Process a frame in a staged pipeline, and write all of its stages and their manifest, or none.

    They take the place of the earlier taps in `folder`. Any other file is kept.
    """
    columns, rows = viewfinder_size(frame.size)
    stages: list[dict[str, Any]] = []
    listed = _listed_taps(folder) or {}
    earlier = {path for path, checksum in listed.items() if _is_unchanged(path, checksum)}

    def tap(stage: str, output: np.ndarray) -> None:
        output = as_image(output, (rows, columns))
        path = free_path(folder / f"{stage}.npy", guard, earlier.__contains__)
        guard.claim(path)
        layout = {"name": stage, "file": path.name, "dtype": output.dtype.name, "shape": output.shape}
        stages.append(
            layout
            | pipeline.precision.describe(pipeline.stage(stage).output_form, output)
            | {"crc32": _save(path, output)}
        )

    guard.claim(folder / _MANIFEST)
    with all_or_none():
        probe, pipeline.probe = pipeline.probe, tap
        try:
            result = pipeline.process(frame, exposure_gain)
        finally:
            pipeline.probe = probe
        manifest = {
            "version": FORMAT_VERSION,
            "file": frame.name,
            "precision": pipeline.precision.name,
            "stages": [stage | {"saturations": result.saturations.get(stage["name"], 0)} for stage in stages],
        }
        write_bytes(folder / _MANIFEST, json.dumps(manifest, indent=1).encode())
    for stale in earlier - {folder / stage["file"] for stage in stages}:
        if not guard.is_input(stale):
            discard(stale)
    return result


def _save(path: Path, array: np.ndarray) -> int:
    """Write a .npy file, and return its CRC-32."""
    checksum = 0
    with atomic_output(path) as file:

        def write(data: bytes) -> None:
            nonlocal checksum
            checksum = zlib.crc32(data, checksum)
            file.write(data)

        # Given a real file, NumPy bypasses `write`: a full disk then loses its cause, or goes unnoticed.
        np.lib.format.write_array(SimpleNamespace(write=write), array)
    return checksum


def _takes_taps(folder: Path) -> bool:
    if os.path.lexists(folder / _MANIFEST):
        return _listed_taps(folder) is not None
    return os.path.isdir(folder) or not os.path.lexists(folder)


def _listed_taps(folder: Path) -> dict[Path, int | None] | None:
    """The files that a folder's manifest lists, with their checksums; None if it is no manifest of taps."""
    with suppress(IspError, KeyError, TypeError, AttributeError):
        manifest = parse_json(read_limited(folder / _MANIFEST, _MAX_MANIFEST_BYTES), "")
        if manifest.keys() >= {"version", "file", "precision"}:
            checksums = {stage["file"]: stage.get("crc32") for stage in manifest["stages"]}
            return {path: checksums[path.name] for path in folder.glob("*.npy") if path.name in checksums}
    return None


def _is_unchanged(path: Path, checksum: int | None) -> bool:
    """A manifest without checksums is taken at its word."""
    with suppress(OSError, ValueError):
        return path.is_file() and checksum in (None, zlib.crc32(np.memmap(path, mode="r").data))
    return False
