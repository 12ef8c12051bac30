"""What a dataset is labelled with: its categories, and boxes in place of masks."""

import re
import reprlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from isp.errors import IspError, blame
from isp.io.spelling import folded
from isp.io.text_file import parse_json, read_limited
from isp.layout import Size

DEFAULT_CATEGORIES = {1: "sky", 2: "foliage"}
MAX_FILE_BYTES = 1 << 16

_NAME = r"\w[\w-]*"
_BOX = re.compile(rf"({_NAME}):(\d{{1,9}}),(\d{{1,9}}),(\d{{1,9}}),(\d{{1,9}})")


class Box(NamedTuple):
    """A rectangle of one mask value, in pixels from the top left."""

    value: int
    x: int
    y: int
    width: int
    height: int


def read_categories(path: Path) -> dict[int, str]:
    """Mask value to name. The file replaces the default: a dataset is labelled for what it lists."""
    if not path.exists():
        return dict(DEFAULT_CATEGORIES)
    example = 'Write one word for each mask value from 1 to 255, such as {"1": "sky", "3": "sand"}.'
    with blame(path):
        entries = parse_json(read_limited(path, MAX_FILE_BYTES), example)
        if not (entries and isinstance(entries, dict)):
            raise IspError(f"not a JSON object of mask values and names. {example}")
        categories: dict[int, str] = {}
        for key, text in entries.items():
            value = int(key) if re.fullmatch(r" *[0-9]{1,3} *", key) else 0
            name = folded(text.strip()) if isinstance(text, str) else ""
            repeated = value in categories or name in categories.values()
            if not 1 <= value <= 255 or not re.fullmatch(_NAME, name) or repeated:
                entry = f"{reprlib.repr(key)}: {reprlib.repr(text)}"
                raise IspError(f"{entry} is out of range, not one word, or repeated. {example}")
            categories[value] = name
    return categories


def parse_boxes(cell: str, categories: dict[int, str]) -> tuple[Box, ...]:
    """Read "sand:x,y,w,h sand:x,y,w,h"."""
    values = {name: value for value, name in categories.items()}
    boxes = []
    for text in re.sub(" ?([:,]) ?", r"\1", " ".join(folded(cell).split())).split():
        if not (match := _BOX.fullmatch(text)):
            raise IspError(f"cannot read the box {text!r}. Write name:x,y,w,h in whole pixels.")
        name, *numbers = match.groups()
        if name not in values:
            raise IspError(
                f"a box of {name!r}, but the categories are {list(values)}. Add it to categories.json."
            )
        boxes.append(Box(values[name], *map(int, numbers)))
    return tuple(boxes)


def paint_boxes(boxes: tuple[Box, ...], size: Size) -> np.ndarray:
    """A uint8 mask; later boxes cover earlier ones, and what overhangs the frame is cut off."""
    mask = np.zeros(size[::-1], np.uint8)
    for value, x, y, width, height in boxes:
        area = mask[y : y + height, x : x + width]
        if not area.size:
            raise IspError(
                f"the box {x},{y},{width},{height} covers nothing of the {size[0]}x{size[1]} frame. "
                "Write x,y,w,h in the frame's pixels."
            )
        area[:] = value
    return mask
