"""The folder that firmware is built and checked against: what `isp export` does."""

import hashlib
import json
import os
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

from firmware_sim.handover.formats import FORMAT_VERSION, MANIFEST, Manifest, encode_hex
from firmware_sim.handover.golden import as_kernels_take, fixed_point_pipeline, golden_vectors
from firmware_sim.handover.header import HEADER, c_header
from firmware_sim.loop.shots import Source, paths_of, unread_shots
from isp import __version__
from isp.awb.learned import Learned
from isp.errors import IspError, blame, require_range
from isp.io.files import PathLike, all_or_none, atomic_output, discard, write_bytes
from isp.io.outputs import numbered
from isp.options import Options, guard_inputs, split_options

_SENSOR, _PRECISION, _MODEL, _WEIGHTS = "sensor.json", "precision.toml", "model.npz", "weights.npz"


@dataclass(frozen=True, eq=False)
class Export:
    folder: Path
    manifest: dict[str, Any]
    warnings: list[str]


def export(
    source: Source = None, output: PathLike | None = None, *, frame: int = 0, **options: Unpack[Options]
) -> Export:
    """Write the C header, the golden vectors of one frame, and all that is needed to compute them again.

    Parameters
    ----------
    source, frame
        A `Frame`, or an input and the number of a frame in it. By default the demo's.
    output
        The folder. By default `export`, numbered if that holds files that no export wrote.
    **options
        Those of `isp.read` and `Pipeline`.
    """
    require_range("frame", frame, 0, 10**9, whole=True)
    reader, settings = split_options(options)
    pipeline = fixed_point_pipeline(settings)
    unread, count = unread_shots(source, reader)
    if (read := next(islice(unread, frame, None), None)) is None:
        raise IspError(f"there is no frame {frame} among {count or 'these'}. Count them from 0.")
    chosen = as_kernels_take(read().frame)
    (vectors, result), statistics = golden_vectors(pipeline, chosen), pipeline.work.statistics
    header, entries = c_header(pipeline, statistics), [vector.as_dict() for vector in vectors]
    sources: dict[str, Any] = {_SENSOR: chosen.sensor, _PRECISION: pipeline.precision, _MODEL: pipeline.model}
    if isinstance(pipeline.estimator, Learned):
        sources[_WEIGHTS] = pipeline.estimator.trained
    names = [MANIFEST, HEADER, *sources, *(e[k] for e in entries for k in ("file", "hex"))]
    folder = _default_folder(names) if output is None else Path(output)
    guard = guard_inputs(paths_of(source), options)
    guard.claim(*(folder / name for name in names))
    if taken := _first_foreign_file(folder, names):
        raise IspError(
            f"{taken}: an export would replace it, and it is not as an export left it. "
            "Give a new folder, or move that file."
        )
    stale = [folder / name for name in _exported_files(folder).difference(names)]

    manifest = {
        "version": FORMAT_VERSION,
        "release": __version__,
        "header": HEADER,
        "weights": _WEIGHTS if _WEIGHTS in sources else None,
        "settings": {
            "awb": settings.awb,
            "refine": pipeline.refine,
            "skip": sorted(pipeline.skip),
        },
        "frame": {
            "name": chosen.name,
            "size": chosen.size,
            "format": chosen.layout.name if chosen.layout.order else None,
            "black": chosen.black,
            "white": chosen.white,
            **statistics._asdict(),
            "lux": chosen.metadata.get("Lux"),  # the only metadata that a stage reads
            "baseline_exposure": chosen.baseline_exposure,
            "window": chosen.window._asdict(),
        },
        "input": entries[0],
        "stages": entries[1:],
    }
    with all_or_none() as renames:
        write_bytes(folder / HEADER, header.encode())
        for vector, entry in zip(vectors, entries, strict=True):
            write_bytes(folder / entry["file"], vector.values.data)
            with atomic_output(folder / entry["hex"]) as file:
                file.writelines(encode_hex(vector.values))
        for name, part in sources.items():
            part.save(folder / name)
        scratches = {str(target): scratch for scratch, target in renames.items()}
        manifest["files"] = {
            name: _sha256(scratches[os.path.realpath(folder / name)]) for name in (HEADER, *sources)
        }
        write_bytes(folder / MANIFEST, json.dumps(manifest, indent=1).encode())
    for path in stale:
        if not guard.is_input(path):
            discard(path)
    return Export(folder, manifest, result.warnings)


def _default_folder(names: list[str]) -> Path:
    folders = (path for path in numbered(Path("export")) if path.is_dir() or not os.path.lexists(path))
    return next(folder for folder in folders if not _first_foreign_file(folder, names))


def _first_foreign_file(folder: Path, names: list[str]) -> Path | None:
    """Return the first file of these names that is no part of an earlier export."""
    ours = _exported_files(folder)
    return next((folder / n for n in names if n not in ours and os.path.lexists(folder / n)), None)


def _exported_files(folder: Path) -> set[str]:
    """Return the names of the files that make up the export in a folder, if there is one.

    A file that was edited or replaced since is the user's. A vector stays the export's, as dumps may be
    written over it.
    """
    try:
        manifest = Manifest.read(folder)
    except IspError:
        return set()
    vectors = (name for entry in (manifest.input, *manifest.stages) for name in entry.file_names)
    others = HEADER, _SENSOR, _PRECISION, _MODEL, *[_WEIGHTS] * manifest.has_weights
    hashes = manifest.file_hashes
    unchanged = (name for name in others if name not in hashes or hashes[name] == _sha256(folder / name))
    return {MANIFEST, *unchanged, *vectors}


def _sha256(path: Path) -> str | None:
    if not path.is_file():
        return None
    with blame(path), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
