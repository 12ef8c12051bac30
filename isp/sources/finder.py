"""Files by the names that another system gave them."""

import os
from collections import defaultdict
from functools import cache
from pathlib import Path

from isp.io.spelling import folded


class Finder:
    """Windows and macOS ignore case, and macOS stores accents apart; an index written there relies on it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._entries = folder, cache(_entries)

    def find(self, name: str) -> Path | None:
        """The file of this path from the folder, or else the only one that is spelt like it."""
        if os.path.isfile(exact := self.folder / name):  # unlike pathlib, it takes a name that is too long
            return exact
        path = self.folder
        for part in Path(name).parts:
            alike = [part] if os.path.exists(path / part) else self._entries(path).get(folded(part), [])
            if len(alike) != 1:
                return None
            path /= alike[0]
        return path if os.path.isfile(path) else None


def _entries(folder: Path) -> dict[str, list[str]]:
    entries = defaultdict(list)
    for path in folder.iterdir() if folder.is_dir() else ():
        entries[folded(path.name)].append(path.name)
    return entries
