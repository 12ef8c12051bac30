"""Adding labelled frames to a dataset that its user may have edited."""

import json
import os
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from PIL.PngImagePlugin import PngImageFile

from isp.errors import IspError, blame
from isp.io.documents import require_version
from isp.io.files import OverwriteGuard, write_bytes
from isp.io.images import encode_png
from isp.io.outputs import numbered
from isp.io.spelling import folded
from isp.io.table import Cells, TableEditor
from isp.sensor.description import Sensor, Triple
from isp.sources.dataset import FORMAT_VERSION, INDEX_NAME, Dataset, index_in
from isp.sources.reader import Reader

_COLUMNS = ["file", "sensor", "r", "g", "b", "split", "version"]
_KEYWORD, _ORIGIN_VERSION = "isp label", 1
_ALIKE_CODES, _ALIKE_SHARE = 16, 0.99  # room for another release's rounding, but not for another shot's noise
_EMPTY_BOXES = (
    "{}: the new rows have no boxes, which says that they show no category. Fill them in before training."
)


class _Origin(msgspec.Struct, frozen=True):
    """What a frame's PNG records of its labelling, by which a later one tells the user's edits."""

    shot: str
    pixels: int  # CRC-32
    sensor: int  # CRC-32 of its description
    sensor_name: str
    light: tuple[float, float, float]


class DatasetWriter:
    """`add` writes frames and sensor files, and `save` the index. It is read anew then, to miss no edit."""

    def __init__(self, folder: Path, guard: OverwriteGuard) -> None:
        self.folder, self.guard, self.warnings = folder, guard, list[str]()
        self.index = index_in(folder) or folder / INDEX_NAME
        guard.claim(self.index)
        if rows := self._editor().rows:
            Dataset.open(self.index)  # refuses a newer version
        frames, sensors = sorted(folder.glob("frames/*")), sorted(folder.glob("sensors/*"))
        # A row keeps its names even when their files are gone.
        named = [self._file_of(row) for row in rows]
        named += [folder / "sensors" / f"{row.get('sensor', '').removesuffix('.json')}.json" for row in rows]
        self._taken = {_key(path) for path in (*frames, *sensors, *named)}
        origins = {path: _origin_of(path) for path in frames if path.is_file()}
        self._by_shot = {origin.shot: (path, origin) for path, origin in origins.items() if origin}
        self._without_origin = {path for path, origin in origins.items() if not origin}
        self._sensor_names = {_checksum(s): path.stem for path in sensors[::-1] if (s := _sensor_in(path))}
        self._added: list[tuple[Path, Cells, _Origin | None]] = []

    def add(
        self, name: str, shot: str, codes: np.ndarray, light: Triple, sensor: Sensor, split: str | None
    ) -> Path:
        """Write a frame under `name`, numbered if that is taken, and return its path.

        `shot` identifies the capture. One that the dataset has already keeps its frame's name and its row.
        """
        plain = self.folder / "frames" / f"{name}.png"
        path, earlier = self._by_shot.get(shot, (None, None))
        if path and earlier:
            is_ours = (pixels := _pixels_in(path)) is not None and zlib.crc32(pixels.data) == earlier.pixels
        elif plain in self._without_origin and _are_alike(_pixels_in(plain), codes):
            path, is_ours = plain, False
            self._without_origin.remove(plain)
        else:
            path, is_ours = self._new_path(plain), True
        described = _checksum(sensor)
        keeps_sensor = earlier and earlier.sensor == described and self._has_sensor(earlier.sensor_name)
        sensor_name = earlier.sensor_name if earlier and keeps_sensor else self._sensor_name(sensor)
        origin = _Origin(
            shot, zlib.crc32(codes.data), described, sensor_name, tuple(np.round(light, 6).tolist())
        )
        if is_ours:
            self.guard.claim(path)
            note = json.dumps({"version": _ORIGIN_VERSION, **msgspec.structs.asdict(origin)})
            write_bytes(path, encode_png(codes, {_KEYWORD: note}, compress=False))
        # No cell starts with the user's text, so none can be taken for a formula.
        cells = {"file": f"frames/{path.name}", "sensor": sensor_name, "split": split or ""}
        self._added.append((path, cells | dict(zip("rgb", origin.light, strict=True)), earlier))
        return path

    def save(self) -> None:
        """Append a row for each new frame, and bring the unedited cells of the others up to date."""
        editor = self._editor()
        rows, places = editor.rows, dict[str, list[int]]()
        for number, row in enumerate(rows):
            places.setdefault(_key(self._file_of(row)), []).append(number)
        version = {"version": str(FORMAT_VERSION)} if "version" in editor.columns else {}
        for path, cells, earlier in self._added:
            if _key(path) not in places:
                editor.append({**cells, **version})
            for number in places.get(_key(path), ()):
                columns = _unedited(rows[number], earlier, editor)
                editor.update(number, {column: cells[column] for column in columns if cells[column]})
        editor.save()
        if "boxes" in editor.columns and len(editor.rows) > len(rows):
            self.warnings.append(_EMPTY_BOXES.format(self.index))

    def _editor(self) -> TableEditor:
        return TableEditor(self.index, _COLUMNS, required=("file", "sensor"), numeric=("r", "g", "b"))

    def _file_of(self, row: dict[str, str]) -> Path:
        return self.folder / row.get("file", "").replace("\\", "/")

    def _new_path(self, plain: Path) -> Path:
        path = next(path for path in numbered(plain) if _key(path) not in self._taken)
        self._taken.add(_key(path))
        return path

    def _has_sensor(self, name: str) -> bool:
        return os.path.isfile(self.folder / "sensors" / f"{name}.json")

    def _sensor_name(self, sensor: Sensor) -> str:
        """Return the name of an equal sensor file, or write a new one. Each DNG may have its own matrix."""
        if (checksum := _checksum(sensor)) not in self._sensor_names:
            self.guard.claim(path := self._new_path(self.folder / "sensors" / "camera.json"))
            replace(sensor, name=path.stem).save(path)
            self._sensor_names[checksum] = path.stem
        return self._sensor_names[checksum]


def _unedited(row: dict[str, str], earlier: _Origin | None, editor: TableEditor) -> list[str]:
    """Return the columns that relabelling may set: those that the user has not edited, and an empty split."""
    columns = [] if row.get("split") else ["split"]
    if earlier and row.get("sensor") == earlier.sensor_name:
        columns.append("sensor")
    with suppress(IspError):
        if earlier and tuple(editor.table.number(row.get(c, ""), c) for c in "rgb") == earlier.light:
            columns += "rgb"
    return columns


def _key(path: Path) -> str:
    return folded(os.path.abspath(path))


def _checksum(sensor: Sensor) -> int:
    """Return a CRC of all but the sensor's name, to 9 decimals, since loading rescales a matrix's rows."""
    text = json.dumps(sensor.as_dict() | {"name": ""})
    return zlib.crc32(repr(json.loads(text, parse_float=lambda number: round(float(number), 9))).encode())


def _sensor_in(path: Path) -> Sensor | None:
    with suppress(IspError):
        return Sensor.load(path) if path.suffix == ".json" else None
    return None


def _origin_of(path: Path) -> _Origin | None:
    """A frame whose note is missing or damaged counts as the user's own."""
    damage = OSError, SyntaxError, KeyError, TypeError, ValueError, RecursionError, msgspec.ValidationError
    with blame(path), suppress(*damage), PngImageFile(path) as image:
        note = json.loads(image.info[_KEYWORD])
        require_version(msgspec.convert(note["version"], Annotated[int, msgspec.Meta(ge=1)]), _ORIGIN_VERSION)
        return msgspec.convert(note, _Origin)
    return None


def _pixels_in(path: Path) -> np.ndarray | None:
    with suppress(IspError):
        return np.ascontiguousarray(Reader().read(path).pixels)
    return None


def _are_alike(pixels: np.ndarray | None, codes: np.ndarray) -> bool:
    if pixels is None or pixels.shape != codes.shape:
        return False
    return bool((np.abs(pixels.astype(np.int32) - codes) <= _ALIKE_CODES).mean() >= _ALIKE_SHARE)
