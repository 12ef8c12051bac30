"""The folder that firmware is built and checked against: what `isp export` does."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

from firmware_sim.handover.firmware import build_firmware
from firmware_sim.handover.formats import FORMAT_VERSION, MANIFEST, Manifest, encode_hex
from firmware_sim.handover.golden import as_kernels_take, fixed_point_pipeline, golden_vectors, is_alike
from firmware_sim.handover.header import HEADER, c_header
from firmware_sim.loop.exposure.sensors import LONGEST_TIME, MOST_GAIN
from firmware_sim.loop.shots import Source, paths_of, unread_shots
from firmware_sim.loop.target import Target, load_target
from isp import __version__
from isp.awb.learned import Learned
from isp.errors import IspError, blame, describe_range, in_range, require_range
from isp.frame import Frame
from isp.io.files import PathLike, all_or_none, atomic_output, discard, write_bytes
from isp.io.outputs import numbered
from isp.options import Options, guard_inputs, split_options
from isp.sensor.tuning import name_words
from isp.sources.camera import Camera, is_camera
from isp.sources.camera.controls import ExposureLimits, Range
from isp.sources.camera.options import MODELS
from isp.sources.reader import Reader

_SENSOR, _PRECISION, _MODEL, _WEIGHTS = "sensor.json", "precision.toml", "model.npz", "weights.npz"
_MOST_STEPS, _MOST_SEQUENCE_BYTES = 1000, 1 << 30


@dataclass(frozen=True, eq=False)
class Export:
    folder: Path
    manifest: dict[str, Any]
    warnings: list[str]


def export(
    source: Source = None,
    output: PathLike | None = None,
    *,
    frame: int = 0,
    firmware: bool = False,
    target: Target | PathLike | None = None,
    exposure_time: Sequence[float] | None = None,
    analogue_gain: Sequence[float] | None = None,
    sequence: int | None = None,
    **options: Unpack[Options],
) -> Export:
    """Write the C header, the golden vectors of one frame, and all that is needed to compute them again.

    Parameters
    ----------
    source, frame
        A `Frame`, or an input and the number of a frame in it. By default the demo's.
    output
        The folder. By default `export`, numbered if that holds files that no export wrote.
    firmware
        Add the C library, a Makefile, and a runner that checks the one against the vectors.
    target
        The frame rate, the delays and the tuning of the firmware's loop.
    exposure_time, analogue_gain
        The least and the most that it may ask of the sensor, the first in µs. By default a camera's own,
        or those of a Raspberry Pi sensor that the frame's tuning is named after. Where they are unknown, the
        library leaves the sensor's exposure alone.
    sequence
        Check the loop on so many frames of the input, and not on some made from the one frame.
    **options
        Those of `isp.read` and `Pipeline`. `staged` adds the vectors of `tone`, and the full-size ones.
    """
    of_loop = {
        "target": target,
        "exposure-time": exposure_time,
        "analogue-gain": analogue_gain,
        "sequence": sequence,
    }
    if not firmware and (given := [name for name, value in of_loop.items() if value is not None]):
        raise IspError(f"--{given[0]} is for the firmware's loop. Add --firmware.")
    reader, settings = split_options(options)
    pipeline, device = fixed_point_pipeline(settings), load_target(target)
    of_camera = _camera_ranges(source) if firmware else None  # before the frames hold it open
    chosen, *_ = frames = _read(source, reader, frame, sequence)
    limits = _exposure_limits(device.fps, exposure_time, analogue_gain, of_camera or _named_ranges(chosen))
    if built := firmware and build_firmware(pipeline, frames, device, limits):
        vectors, result, files = built.vectors, built.result, built.files
    else:
        vectors, result = golden_vectors(pipeline, chosen)
        files = {HEADER: c_header(pipeline, pipeline.work.statistics).encode()}
    statistics, entries = pipeline.work.statistics, [vector.as_dict() for vector in vectors]
    sources: dict[str, Any] = {_SENSOR: chosen.sensor, _PRECISION: pipeline.precision, _MODEL: pipeline.model}
    if isinstance(pipeline.estimator, Learned):
        sources[_WEIGHTS] = pipeline.estimator.trained
    names = [MANIFEST, *files, *sources, *(e[k] for e in entries for k in ("file", "hex"))]
    folder = _default_folder(names) if output is None else Path(output)
    guard = guard_inputs([*paths_of(source), *paths_of(target)], options)  # type: ignore[arg-type]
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
            "staged": settings.staged,
        },
        "firmware": built.facts if built else None,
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
        for name, content in files.items():
            write_bytes(folder / name, content)
        for vector, entry in zip(vectors, entries, strict=True):
            write_bytes(folder / entry["file"], vector.values.data)
            with atomic_output(folder / entry["hex"]) as file:
                file.writelines(encode_hex(vector.values))
        for name, part in sources.items():
            part.save(folder / name)
        scratches = {str(target): scratch for scratch, target in renames.items()}
        manifest["files"] = {
            name: _sha256(scratches[os.path.realpath(folder / name)]) for name in (*files, *sources)
        }
        write_bytes(folder / MANIFEST, json.dumps(manifest, indent=1).encode())
    for path in sorted(stale, key=lambda path: -len(path.parts)):
        if not guard.is_input(path):
            discard(path)
        if path.parent != folder:
            with suppress(OSError):  # unless it is empty
                path.parent.rmdir()
    return Export(folder, manifest, result.warnings)


def _read(source: Source, reader: Reader, first: int, sequence: int | None) -> list[Frame]:
    """Return the frame of that number, and the others of a sequence that starts with it."""
    require_range("frame", first, 0, 10**9, whole=True)
    if sequence is not None:
        require_range("sequence", sequence, 2, _MOST_STEPS, whole=True)
    unread, count = unread_shots(source, reader)
    frames: list[Frame] = []
    for read in islice(unread, first, first + (sequence or 1)):
        frames.append(frame := as_kernels_take(read().frame))
        if not is_alike(frame, frames[0]):
            raise IspError(
                f"{frame.name}: its size, format or sensor is not that of {frames[0].name}, and a library "
                "serves one kind of frame. Give frames of one stream, or leave --sequence out."
            )
        if len(frames) > 1 and len(frames) * frame.pixels.nbytes > _MOST_SEQUENCE_BYTES:
            raise IspError(f"a sequence may take 1 GiB. Give --sequence {len(frames) - 1} at most.")
    if len(frames) < (sequence or 1):
        raise IspError(
            f"there is no frame {first + len(frames)} among {count or 'these'}. Count them from 0."
        )
    return frames


def _camera_ranges(source: Source) -> ExposureLimits | None:
    if not (paths := paths_of(source)) or not is_camera(paths[0]):
        return None
    with Camera(paths[0]) as camera:
        return ExposureLimits(camera.ranges["ExposureTime"], camera.ranges["AnalogueGain"])


def _named_ranges(frame: Frame) -> ExposureLimits | None:
    named = (MODELS[word] for word in name_words(frame.sensor.name) if word in MODELS.keys() - {"fake"})
    return next((ExposureLimits(Range(*model.exposure), Range(*model.gain)) for model in named), None)


def _exposure_limits(
    fps: float, time: Sequence[float] | None, gain: Sequence[float] | None, known: ExposureLimits | None
) -> ExposureLimits | None:
    """Return the given ranges, or else the known ones; None if there are neither."""
    time_range = _range("exposure-time", time, 1, LONGEST_TIME) or (known and known.time)
    gain_range = _range("analogue-gain", gain, 1 / MOST_GAIN, MOST_GAIN) or (known and known.gain)
    if time_range and gain_range:
        return ExposureLimits.at_rate(fps, time_range, gain_range)
    if time_range or gain_range:
        raise IspError("this sensor's ranges are unknown. Give both --exposure-time and --analogue-gain.")
    return None


def _range(option: str, ends: Sequence[float] | None, lowest: float, highest: float) -> Range | None:
    if ends is None:
        return None
    is_pair = isinstance(ends, Sequence) and len(ends) == 2
    if not (is_pair and in_range(ends[0], lowest, highest) and in_range(ends[1], ends[0], highest)):
        raise IspError(f"--{option} is {ends!r}. Give LEAST,MOST, each {describe_range(lowest, highest)}.")
    return Range(*ends)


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
    unchanged = (
        name for name in (*others, *hashes) if name not in hashes or hashes[name] == _sha256(folder / name)
    )
    return {MANIFEST, *unchanged, *vectors}


def _sha256(path: Path) -> str | None:
    if not path.is_file():
        return None
    with blame(path), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
