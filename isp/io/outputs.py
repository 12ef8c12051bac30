"""Names for the outputs that the user did not name, chosen so that they replace no one else's file.

The product knows its own outputs by a tag. The tag ends the file, in a place that the format's readers skip,
and holds a checksum of everything before it. A file that was edited since therefore counts as the user's.
An NV12 file has no such place, so its tag is an extended attribute, where the file system keeps those.
"""

import os
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from isp.errors import IspError, blame
from isp.io.files import OverwriteGuard, PathLike, atomic_output, is_stream, write_bytes
from isp.io.spelling import folded

OUTPUT_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
NV12 = ".nv12"

_ATTRIBUTE = "user.written_by"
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
    """Add the tag to a file's contents. They come in two parts, so that a large picture is not copied."""
    body = memoryview(contents)[: len(contents) - len(_PLACES[suffix][0])]
    return body, _ending(zlib.crc32(body), suffix)


def add_tag(path: Path) -> None:
    """Tag a file that the product has just written."""
    with blame(path):
        write_bytes(path, *tagged(path.read_bytes(), path.suffix.lower()))


def write_bare(path: Path, contents: memoryview) -> None:
    """Write a file that holds nothing but pixels, with the tag as an attribute."""
    with blame(path), atomic_output(path) as file:
        file.write(contents)
        with suppress(OSError, AttributeError):  # the file is then kept as if it were the user's
            os.setxattr(file.fileno(), _ATTRIBUTE, _tag(zlib.crc32(contents)))


def has_tag(path: Path) -> bool:
    """Whether the product wrote this file, and nothing has changed it since."""
    suffix, checksum = path.suffix.lower(), 0
    try:
        if suffix == NV12:
            return path.is_file() and os.getxattr(path, _ATTRIBUTE) == _tag(zlib.crc32(path.read_bytes()))
        if not path.is_file() or (left := path.stat().st_size - len(_ending(0, suffix))) < 0:
            return False
        with open(path, "rb") as file:
            file.seek(left)
            if _PRODUCT not in (ending := file.read()):
                return False
            file.seek(0)
            while block := file.read(min(left, 1 << 20)):
                checksum, left = zlib.crc32(block, checksum), left - len(block)
    except (OSError, AttributeError):  # only Linux has getxattr
        return False
    return ending == _ending(checksum, suffix)


def _ending(checksum: int, suffix: str) -> bytes:
    last, place = _PLACES[suffix]
    return place(_tag(checksum)) + last


def _tag(checksum: int) -> bytes:
    return b"%b%08x" % (_PRODUCT, checksum)


def numbered(path: Path, *, whole_name: bool = False) -> Iterator[Path]:
    """Yield `path`, then the same with `-2`, `-3` before its extension, or after its `whole_name`."""
    stem, suffix = (path.name, "") if whole_name else (path.stem, path.suffix)
    yield path
    yield from (path.with_name(f"{stem}-{number}{suffix}") for number in count(2))


def free_paths(
    paths: Sequence[Path], guard: OverwriteGuard, is_ours: Callable[[Path], bool] = has_tag
) -> list[Path]:
    """Return `paths`, numbering each name that is taken by a file that the product did not write.

    One that is an input stays, for `guard` to refuse: in a folder of inputs, numbered outputs would be
    inputs to the next run, and pile up.
    """
    taken = {folded(str(path)) for path in paths}

    def is_replaceable(path: Path) -> bool:
        return not os.path.lexists(path) or is_ours(path)

    def choose(path: Path) -> Path:
        if is_replaceable(path) or guard.is_input(path):
            return path
        unplanned = (other for other in numbered(path) if folded(str(other)) not in taken)
        chosen = next(other for other in unplanned if is_replaceable(other) and not guard.is_input(other))
        taken.add(folded(str(chosen)))
        return chosen

    return [choose(path) for path in paths]


def free_path(path: Path, guard: OverwriteGuard, is_ours: Callable[[Path], bool] = has_tag) -> Path:
    """`free_paths` for one name."""
    return free_paths([path], guard, is_ours)[0]


def image_paths(
    output: PathLike,
    names: Sequence[str],
    image_type: str | None,
    guard: OverwriteGuard,
    suffixes: Sequence[str] = OUTPUT_SUFFIXES,
) -> list[Path] | None:
    """Return a path for each of `names`. `output` is a folder if it is one, ends in / or has no extension.

    /dev/null stands for no images.
    """
    if os.path.realpath(output) == os.devnull:
        return None
    path, types = Path(output), ", ".join(suffixes)
    suffix = f".{(image_type or 'png').lower()}"
    if suffix not in suffixes:
        raise IspError(f"cannot write images of type {image_type!r}. Use {types.replace('.', '')}.")
    if os.path.isdir(path) or os.fspath(output).endswith(("/", os.sep)) or not path.suffix:
        if is_stream(path):
            raise IspError(
                f"{output}: a device or pipe. Give a file or a folder, or {os.devnull} for no images."
            )
        if os.path.isfile(path):
            raise IspError(f"{output}: a file, not a folder. Choose another output name.")
        return free_paths([path / f"{name}{suffix}" for name in names], guard)
    if path.suffix.lower() not in suffixes:
        raise IspError(f"{output}: cannot write this type. End the name in {types}, or in / for a folder.")
    if image_type and path.suffix.lower() != suffix:
        raise IspError(f"{output}: its extension is not {suffix}. Leave --type out when naming a file.")
    if len(names) > 1:
        raise IspError(f"{output}: one file for {len(names)} frames. Give a folder as the output.")
    return [path]


def picture_path(output: PathLike | None, name: str, guard: OverwriteGuard) -> Path | None:
    """Where one picture goes, if anywhere. In a folder it is called `name`."""
    paths = None if output is None else image_paths(output, [name], None, guard)
    return paths[0] if paths else None
