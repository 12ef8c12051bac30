"""The folder of snapshots. Each is a picture, its raw frame, and a note of its light and its command."""

import json
import os
import re
import threading
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from firmware_sim.live.reproduction import reproduce
from firmware_sim.live.session import LiveFrame
from isp.errors import IspError, blame
from isp.io.documents import MAX_FILE_BYTES, parse_json, require_version
from isp.io.files import PathLike, all_or_none, discard, read_limited, write_bytes
from isp.io.images import write_image
from isp.options import option_name
from isp.pipeline import Pipeline
from isp.result import Triple
from isp.sources.recording import SUFFIX, RecordingWriter

FORMAT_VERSION = 1
_SUFFIXES = ".png", SUFFIX, ".json"
_NAME = re.compile(rf"snapshot-([0-9]{{4,18}})({'|'.join(map(re.escape, _SUFFIXES))})")
_ADVICE = "The picture and the raw frame can be used without it."


class Note(msgspec.Struct, frozen=True):
    """What `snapshot-NNNN.json` holds beside its version."""

    time: str  # ISO 8601
    frame: str
    estimator: str
    light: Triple  # this frame's own estimate
    gains: Triple  # those of the picture
    digital_gain: float
    command: str  # makes the picture again
    remarks: list[str]  # on that command

    @staticmethod
    def load(path: PathLike) -> "Note":
        text = read_limited(path, MAX_FILE_BYTES, _ADVICE)
        with blame(path):
            document = parse_json(text, _ADVICE)
            require_version(document.get("version") if isinstance(document, dict) else None, FORMAT_VERSION)
            try:
                return msgspec.convert(document, Note)
            except (msgspec.ValidationError, UnicodeError) as error:
                raise IspError(f"not a snapshot's note ({error}). {_ADVICE}") from None


class Snapshots:
    """The folder itself is the list, so that outlasts a page and a run. `options` are the run's keywords."""

    def __init__(self, folder: PathLike, options: Mapping[str, Any]) -> None:
        self.folder, self._options = Path(folder), options
        self._saving, self._saved = threading.Lock(), 0

    def stamp(self) -> str:
        """Return a text that changes when the list may have."""
        with suppress(OSError):
            return f"{self._saved} {self.folder.stat().st_mtime_ns}"
        return ""

    def save(self, shown: LiveFrame) -> str:
        """Write a frame, under the gains that it got, to new files. Return their name without a suffix."""
        frame, record, pipeline = shown.frame, shown.record, Pipeline.of(shown.settings)
        assert record.result
        with self._saving:
            image = pipeline.develop(frame, record.gains, exposure_gain=record.digital_gain)
            name = f"snapshot-{max(self._names_by_number(), default=0) + 1:04}"
            picture, raw, note_path = (self.folder / (name + suffix) for suffix in _SUFFIXES)
            with RecordingWriter(raw) as writer:
                writer.write(frame)
            try:
                note = Note(
                    datetime.now().astimezone().isoformat(timespec="seconds"),
                    shown.fed.name if shown.fed.place else f"{shown.fed.name} frame {record.index + 1}",
                    option_name(shown.settings.awb),
                    record.result.illuminant,
                    record.gains,
                    record.digital_gain,
                    *reproduce(shown, raw, pipeline, self._options),
                )
                document = {"version": FORMAT_VERSION, **msgspec.structs.asdict(note)}
                with all_or_none():
                    write_image(picture, image)
                    write_bytes(note_path, json.dumps(document, indent=1).encode(), b"\n")
            except BaseException:
                discard(raw)
                raise
            self._saved += 1
        return name

    def file(self, name: str) -> Path | None:
        """Return a snapshot's file. No other name is served, and no link that leads out of the folder."""
        path = self.folder / name
        return path if _NAME.fullmatch(name) and os.path.isfile(path) and not os.path.islink(path) else None

    def listing(self) -> list[dict[str, Any]]:
        """Return what the page shows of each snapshot, the newest first."""
        entries = []
        for _, names in sorted(self._names_by_number().items(), reverse=True):
            if paths := [path for path in map(self.file, sorted(names, reverse=True)) if path]:
                notes = [path for path in paths if path.suffix == ".json"]
                files = [path.name for path in paths]
                entries.append({"name": paths[0].stem, "files": files, **(_told(notes[0]) if notes else {})})
        return entries

    def _names_by_number(self) -> dict[int, list[str]]:
        names = defaultdict(list)
        with suppress(OSError):  # there is no folder until the first snapshot
            for found in filter(None, map(_NAME.fullmatch, os.listdir(self.folder))):
                names[int(found[1])].append(found[0])
        return names


def _told(path: Path) -> dict[str, Any]:
    try:
        note = Note.load(path)
    except IspError as error:
        return {"lines": [str(error)]}
    lines = [
        f"{note.frame}, saved {note.time[:19].replace('T', ' ')}",
        f"Light {_labelled(note.light)}, by {note.estimator}",
        f"Gains {_labelled(note.gains)}, digital gain {note.digital_gain:.2f}",
    ]
    return {"lines": lines, "command": note.command, "remarks": note.remarks}


def _labelled(values: Triple) -> str:
    return "R {:.4f} G {:.4f} B {:.4f}".format(*values)
