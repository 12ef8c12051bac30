"""The folder that firmware is built and checked against: what `isp export` does."""

import json
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from firmware_sim.golden import Vector, golden_vectors
from firmware_sim.header import c_header
from firmware_sim.inputs import Source, paths_of, unread_shots
from firmware_sim.vector_files import encode_hex
from isp import __version__
from isp.errors import IspError, blame, require_range
from isp.files import PathLike, all_or_none, atomic_output, write_bytes
from isp.frame import Frame
from isp.pipeline import Pipeline
from isp.sensor import Sensor
from isp.shading import Window
from isp.stages.unpack import unpacked
from isp.studies.options import guard_inputs, split_options
from isp.text_file import parse_json, read_limited, require_version

FORMAT_VERSION = 1
MANIFEST, HEADER = "manifest.json", "isp_model.h"
_SENSOR, _PRECISION, _MODEL = "sensor.json", "precision.toml", "model.npz"
_MAX_MANIFEST_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class Export:
    folder: Path
    manifest: dict[str, Any]
    warnings: list[str]


def export(source: Source = None, output: PathLike = "export", *, frame: int = 0, **options: Any) -> Export:
    """Write the C header, the golden vectors of one frame, and all that is needed to compute them again.

    Parameters
    ----------
    source, frame
        A `Frame`, or an input and the number of a frame in it. By default the demo's.
    **options
        Those of `isp.read` and `Pipeline`.
    """
    require_range("frame", frame, 0, 10**9, whole=True)
    (reading, settings), folder = split_options(options), Path(output)
    pipeline = _pipeline(settings)
    unread, count = unread_shots(source, reading)
    if (read := next(islice(unread, frame, None), None)) is None:
        raise IspError(f"there is no frame {frame} among {count or 'these'}. Count them from 0.")
    chosen = read().frame
    if chosen.layout.packing == "pisp":  # the kernels take it decoded
        chosen = unpacked(chosen)
    vectors = golden_vectors(pipeline, chosen)
    header, entries = c_header(pipeline, chosen), [vector.as_dict() for vector in vectors]
    names = [MANIFEST, HEADER, _SENSOR, _PRECISION, _MODEL, *(e[k] for e in entries for k in ("file", "hex"))]
    guard_inputs(paths_of(source), options).claim(*(folder / name for name in names))

    if not (folder / HEADER).exists() and (taken := next((n for n in names if (folder / n).exists()), None)):
        raise IspError(
            f"{folder / taken}: an export would replace it, and it is not from one. Give a new folder."
        )

    manifest = {
        "version": FORMAT_VERSION,
        "release": __version__,
        "header": HEADER,
        "settings": {
            "awb": settings.get("awb", "gray-world"),
            "refine": pipeline.refine,
            "skip": sorted(pipeline.skip),
        },
        "frame": {
            "name": chosen.name,
            "size": chosen.size,
            "format": chosen.layout.name if chosen.layout.order else None,
            "black": chosen.black,
            "white": chosen.white,
            "lux": chosen.metadata.get("Lux"),  # the only metadata that a stage reads
            "window": chosen.window._asdict(),
        },
        "input": entries[0],
        "stages": entries[1:],
    }
    with all_or_none():
        write_bytes(folder / HEADER, header.encode())
        for vector, entry in zip(vectors, entries, strict=True):
            write_bytes(folder / entry["file"], vector.values.data)
            with atomic_output(folder / entry["hex"]) as file:
                file.writelines(encode_hex(vector.values))
        chosen.sensor.save(folder / _SENSOR)
        pipeline.precision.save(folder / _PRECISION)
        pipeline.model.save(folder / _MODEL)
        write_bytes(folder / MANIFEST, json.dumps(manifest, indent=1).encode())
    pipeline.probe = None
    return Export(folder, manifest, pipeline.process(chosen).warnings)


def recompute(folder: Path) -> list[Vector]:
    """An export's vectors, from its input and its model. Its own copies are not trusted."""
    path, way_out = folder / MANIFEST, "Run isp export again."
    with blame(path):
        manifest = parse_json(read_limited(path, _MAX_MANIFEST_BYTES), way_out)
        try:
            require_version(manifest["version"], FORMAT_VERSION)
            settings = {name: manifest["settings"][name] for name in ("awb", "refine", "skip")}
            settings |= {"precision": folder / _PRECISION, "model": folder / _MODEL}
            vectors = golden_vectors(_pipeline(settings), _input_frame(folder, manifest))
            digests = {entry["name"]: entry["sha256"] for entry in (manifest["input"], *manifest["stages"])}
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
            raise IspError(f"not the manifest of an export, or its input.bin is damaged. {way_out}") from None
        if changed := [v.name for v in vectors if digests.get(v.name) != v.as_dict()["sha256"]]:
            raise IspError(
                f"{changed[0]} is no longer as it was exported: the folder was edited, or this release "
                f"computes it differently. {way_out}"
            )
    return vectors[1:]


def _pipeline(settings: dict[str, Any]) -> Pipeline:
    # Refused before it is loaded, so that no manifest can make a check run code.
    awb = settings.get("awb", "")
    if not isinstance(awb, str) or ".py" in awb:
        raise IspError("a function of your own has no fixed-point form to export. Name a built-in estimator.")
    pipeline = Pipeline(**settings, staged=True)
    if pipeline.precision.floating:
        raise IspError(f"{pipeline.precision.name}: floats cannot be exported. Give fixed or a TOML table.")
    return pipeline


def _input_frame(folder: Path, manifest: dict[str, Any]) -> Frame:
    entry, frame = manifest["input"], manifest["frame"]
    dtype = {"uint8": "u1", "uint16": "<u2"}[entry["dtype"]]
    pixels = np.memmap(folder / "input.bin", dtype, "r").reshape(entry["shape"])
    levels = frame["black"], frame["white"]
    plain = Frame.from_array(pixels, frame["format"], Sensor.load(folder / _SENSOR), frame["size"], *levels)
    return replace(plain, window=Window.from_dict(frame["window"]), metadata={"Lux": frame["lux"]})
