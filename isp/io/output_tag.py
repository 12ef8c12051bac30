"""The tag by which the product knows its own outputs, so that a derived name replaces no other file.

It ends the file, in a place that the format's readers pass over, and holds a checksum of all before it.
A file that was edited since is therefore no longer ours, even if the editor kept the tag.
"""

import struct
import zlib
from collections.abc import Callable
from pathlib import Path

from isp.errors import blame
from isp.io.files import write_bytes

_PRODUCT = b"viewfinder-isp "
_PNG_END, _JPEG_END, _JSON_END = b"\0\0\0\0IEND\xae\x42\x60\x82", b"\xff\xd9", b"\n}\n"


def png_text_chunk(keyword: str, text: bytes) -> bytes:
    """A tEXt chunk, made here because OpenCV writes none, and Pillow writes no 16-bit RGB."""
    body = b"tEXt" + keyword.encode() + b"\0" + text
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


# By extension: the bytes that must stay last, and the tag as it stands before them.
_PLACES: dict[str, tuple[bytes, Callable[[bytes], bytes]]] = {
    ".png": (_PNG_END, lambda tag: png_text_chunk("Software", tag)),
    **dict.fromkeys(
        (".jpg", ".jpeg"), (_JPEG_END, lambda tag: struct.pack(">HH", 0xFFFE, len(tag) + 2) + tag)
    ),
    **dict.fromkeys((".tif", ".tiff"), (b"", lambda tag: tag)),
    ".toml": (b"", lambda tag: b"# Written by %b\n" % tag),
    ".json": (_JSON_END, lambda tag: b',\n  "written_by": "%b"' % tag),
}


def tagged(contents: bytes, suffix: str) -> tuple[memoryview, bytes]:
    """A file's contents with the tag, in two parts so that a large picture is not copied."""
    body = memoryview(contents)[: len(contents) - len(_PLACES[suffix][0])]
    return body, _ending(zlib.crc32(body), suffix)


def add_tag(path: Path) -> None:
    """Tag a file that the product has just written."""
    with blame(path):
        write_bytes(path, *tagged(path.read_bytes(), path.suffix.lower()))


def has_tag(path: Path) -> bool:
    """Whether the product wrote this file, and nothing has changed it since."""
    suffix, checksum = path.suffix.lower(), 0
    try:
        if not path.is_file() or (left := path.stat().st_size - len(_ending(0, suffix))) < 0:
            return False
        with open(path, "rb") as file:
            file.seek(left)
            if _PRODUCT not in (ending := file.read()):
                return False
            file.seek(0)
            while block := file.read(min(left, 1 << 20)):
                checksum, left = zlib.crc32(block, checksum), left - len(block)
    except OSError:
        return False
    return ending == _ending(checksum, suffix)


def _ending(checksum: int, suffix: str) -> bytes:
    last, place = _PLACES[suffix]
    return place(b"%b%08x" % (_PRODUCT, checksum)) + last
