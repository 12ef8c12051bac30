"""The tags of a DNG that LibRaw rounds, misplaces or leaves out. LibRaw still decodes the pixels."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isp.errors import IspError
from isp.layout import check_size

# The tags that are read, by their names in the DNG specification.
_CODES = {
    "DNGVersion": 50706,
    "BlackLevelRepeatDim": 50713,
    "BlackLevel": 50714,
    "BlackLevelDeltaH": 50715,
    "BlackLevelDeltaV": 50716,
    "WhiteLevel": 50717,
    "DefaultCropOrigin": 50719,
    "DefaultCropSize": 50720,
    "BaselineExposure": 50730,
    "ActiveArea": 50829,
    "OpcodeList1": 51008,
    "OpcodeList2": 51009,
    "OpcodeList3": 51022,
}
# TIFF's field types. 5 and 10 are rationals: pairs of these.
_TYPES = {
    1: "u1",
    3: "u2",
    4: "u4",
    5: "u4",
    6: "i1",
    7: "u1",
    8: "i2",
    9: "i4",
    10: "i4",
    11: "f4",
    12: "f8",
}
_RATIONALS = (5, 10)
_CFA, _LINEAR_RAW = 32803, 34892  # values of PhotometricInterpretation
_UNCOMPRESSED, _LOSSLESS_JPEG, _DEFLATE, _LOSSY_JPEG = 1, 7, 8, 34892
_COMPRESSIONS = {5: "LZW", _DEFLATE: "deflate", 9: "VC-5", _LOSSY_JPEG: "lossy JPEG", 52546: "JPEG XL"}
_FLOAT_PREDICTORS = (3, 34894, 34895)
_FLOAT_SAMPLES, _SEPARATE_PLANES = 3, 2
_LONGEST_SIDE = 65535
_MOST_IMAGES = 16  # previews, masks and depth maps stand beside the raw image

DAMAGED = "the raw data is truncated or damaged. Copy the file again."

# Otherwise tifffile prints what it thinks of a damaged file.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Area(NamedTuple):
    """A rectangle of the stored image, without its bottom row and right column."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left


@dataclass(frozen=True)
class DngTags:
    """What a DNG says about its raw image, before it is turned upright.

    Attributes
    ----------
    active, crop
        The ActiveArea, and the DefaultCrop inside it.
    black
        By plane: R, G and B of LinearRaw, or a mosaic's sites 2y + x, counted from the stored image's corner.
    white
        One level for a mosaic, three for LinearRaw.
    opcodes
        The bytes of OpcodeList1, 2 and 3, by the list's number.
    baseline_exposure
        In stops.
    camera
        The Model, which on a Pi is the sensor's.
    """

    is_linear: bool
    is_float: bool
    is_lossy: bool
    active: Area
    crop: Area
    black: np.ndarray
    white: np.ndarray
    opcodes: dict[int, bytes]
    baseline_exposure: float
    camera: str


def is_dng(path: Path) -> bool:
    """Whether the file has a DNGVersion tag, whatever its name."""
    with suppress(IspError), _opened(path) as file:
        return _CODES["DNGVersion"] in file.pages[0].tags
    return False


def read_tags(path: Path) -> DngTags | None:
    """Read a DNG's tags, or return None for another file. Raises if LibRaw could not decode it."""
    if path.suffix.lower() != ".dng" and not is_dng(path):
        return None
    with _opened(path) as file:
        if file.is_bigtiff:
            raise IspError("a 64-bit (BigTIFF) DNG, which LibRaw cannot read. Save it as an ordinary one.")
        first = file.pages[0]
        return (
            _describe(_Directory(file, _raw_page(file), first))
            if _CODES["DNGVersion"] in first.tags
            else None
        )


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import tifffile

    with open(path, "rb") as handle:
        try:
            with tifffile.TiffFile(handle) as file:
                yield file
        except (IspError, MemoryError):
            raise
        except Exception:  # tifffile has no one class for a damaged file.
            raise IspError("the DNG's tags are truncated or damaged. Copy the file again.") from None


def damaged_tag(name: str) -> IspError:
    """The error for a tag that cannot be read."""
    return IspError(f"its {name} tag is damaged. Copy the file again, or remove that tag with ExifTool.")


class _Directory:
    """The raw image's tags. Some writers put them beside the preview instead, in the first directory."""

    def __init__(self, file: Any, page: Any, first: Any) -> None:
        self.file, self.page, self.first = file, page, first
        # tifffile drops a tag that it cannot read, which would pass for one that is absent.
        count = int(self.read(page.offset, "u2", 1)[0])
        listed = self.read(page.offset + 2, "u2", 6 * count)[::6].tolist()
        for name, code in _CODES.items():
            if code in listed and code not in page.tags and name != "BaselineExposure":
                raise damaged_tag(name)

    def read(self, offset: int, dtype: str, count: int) -> np.ndarray:
        words = np.dtype(self.file.byteorder + dtype)
        self.file.filehandle.seek(offset)
        return np.frombuffer(self.file.filehandle.read(count * words.itemsize), words, count)

    def stored(self, name: str) -> np.ndarray | None:
        """A tag's values, read from their place because tifffile halves a long list of rationals."""
        tag = self.page.tags.get(_CODES[name]) or self.first.tags.get(_CODES[name])
        if tag is None:
            return None
        if tag.dtype not in _TYPES:
            raise damaged_tag(name)
        if tag.dtype not in _RATIONALS:
            return self.read(tag.valueoffset, _TYPES[tag.dtype], tag.count)
        pairs = self.read(tag.valueoffset, _TYPES[tag.dtype], 2 * tag.count)
        # Adobe's reader takes 0/0, which some cameras write, for 0.
        return pairs[::2] / np.where(pairs[::2], pairs[1::2], 1)

    def numbers(self, name: str, default: Any, *counts: int) -> np.ndarray:
        """float64 values, as many as `default` has or as one of `counts`."""
        stored = self.stored(name)
        values = np.array(default if stored is None else stored, np.float64, ndmin=1)
        if len(values) not in (np.size(default), *counts) or not (np.abs(values) < 2**32).all():
            raise damaged_tag(name)
        return values


def _raw_page(file: Any) -> Any:
    for top in islice(file.pages, _MOST_IMAGES):
        for page in top, *islice(top.pages or (), _MOST_IMAGES):
            if page.subfiletype == 0 and page.photometric in (_CFA, _LINEAR_RAW):
                return page
    raise IspError("the DNG holds no raw image, or is truncated. Copy or export it again.")


def _describe(tags: _Directory) -> DngTags:
    page = tags.page
    check_size(page.imagewidth, page.imagelength)
    if max(page.imagewidth, page.imagelength) > _LONGEST_SIDE:
        raise IspError(f"a side is over LibRaw's limit of {_LONGEST_SIDE} pixels. Crop or bin it.")
    _check_storage(tags)
    is_float, is_linear = page.sampleformat == _FLOAT_SAMPLES, page.photometric == _LINEAR_RAW
    planes = 3 if is_linear else 1
    if is_linear and page.samplesperpixel != planes:
        raise not_bayer("monochrome" if page.samplesperpixel == 1 else f"{page.samplesperpixel} colours")
    whole = Area(0, 0, page.imagelength, page.imagewidth)
    active = _inside(whole, tags.numbers("ActiveArea", whole), "ActiveArea")
    corner = tags.numbers("DefaultCropOrigin", (0, 0))[::-1].round() + active[:2]
    extent = tags.numbers("DefaultCropSize", active.shape[::-1])[::-1].round()
    crop = _inside(active, np.r_[corner, corner + extent], "DefaultCropOrigin or DefaultCropSize")
    white = tags.numbers("WhiteLevel", 1 if is_float else 2**page.bitspersample - 1, page.samplesperpixel)
    if white.min() <= 0:
        raise damaged_tag("WhiteLevel")
    lists = {number: tags.stored(f"OpcodeList{number}") for number in (1, 2, 3)}
    return DngTags(
        is_linear,
        is_float,
        page.compression == _LOSSY_JPEG,
        active,
        crop,
        _black_levels(tags, active, crop, planes),
        np.resize(white, planes),
        {number: data.tobytes() for number, data in lists.items() if data is not None and data.size},
        _baseline_exposure(tags),
        str(tags.first.tags.valueof("Model", "")),
    )


def _baseline_exposure(tags: _Directory) -> float:
    """A damaged tag counts as 0: the meter then sets the picture's brightness alone."""
    with suppress(IspError, ValueError):
        return tags.numbers("BaselineExposure", 0).item()
    return 0.0


def not_bayer(kind: str) -> IspError:
    """The error for a sensor of another `kind` than Bayer."""
    return IspError(f"not a Bayer mosaic ({kind}). Convert it to a linear 16-bit RGB TIFF.")


def _check_storage(tags: _Directory) -> None:
    """Refuse the storage that LibRaw would call damaged, or silently decode as scrambled pixels."""
    import rawpy

    page, codecs = tags.page, rawpy.flags or {}
    compression = int(page.compression)
    is_readable = {
        _UNCOMPRESSED: True,
        _LOSSLESS_JPEG: True,
        _DEFLATE: codecs.get("DNGDEFLATECODEC", True) and page.predictor in _FLOAT_PREDICTORS,
        _LOSSY_JPEG: codecs.get("DNGLOSSYCODEC", True) and page.photometric == _LINEAR_RAW,
    }
    if not is_readable.get(compression):
        name = _COMPRESSIONS.get(compression, f"method {compression}")
        raise IspError(
            f"its pixels are compressed with {name}, which LibRaw cannot decode for this kind of image. "
            "Save it uncompressed or as lossless JPEG, in the camera or with Adobe DNG Converter."
        )
    if page.samplesperpixel > 1 and page.planarconfig == _SEPARATE_PLANES:
        raise IspError("a DNG with separate planes, which LibRaw cannot decode. Save it interleaved.")
    if compression == _LOSSLESS_JPEG and any(
        tags.read(offset, "u1", 2).tobytes() != b"\xff\xd8" for offset in page.dataoffsets
    ):
        raise IspError(DAMAGED)


def _inside(outer: Area, edges: np.ndarray, name: str) -> Area:
    """The part of a rectangle that lies in `outer`: some writers overshoot it by a few pixels."""
    area = Area(*np.clip(edges, outer[:2] * 2, outer[2:] * 2).astype(int).tolist())
    if min(area.shape) < 2:
        raise damaged_tag(name)
    return area


def _black_levels(tags: _Directory, active: Area, crop: Area, planes: int) -> np.ndarray:
    """The mean black of each plane over the crop. The pattern and the deltas start at the active area."""
    rows, columns = tags.numbers("BlackLevelRepeatDim", (1, 1)).astype(int).tolist()
    if min(rows, columns) < 1:
        raise damaged_tag("BlackLevelRepeatDim")
    levels = tags.numbers(
        "BlackLevel", 0, rows * columns * planes, 4 if rows == columns == planes == 1 else planes
    )
    if len(levels) != rows * columns * planes:  # one level for all, or a 2×2 that lacks its RepeatDim
        rows = columns = 2 if len(levels) == 4 else 1
    pattern = np.resize(levels, (rows, columns, planes))
    by_row = tags.numbers("BlackLevelDeltaV", np.zeros(active.shape[0]))
    by_column = tags.numbers("BlackLevelDeltaH", np.zeros(active.shape[1]))

    def mean(y: np.ndarray, x: np.ndarray) -> np.ndarray:
        shares = np.bincount(y % rows, minlength=rows), np.bincount(x % columns, minlength=columns)
        level = np.einsum("y,x,yxp->p", *shares, pattern) / (len(y) * len(x))
        return level + by_row[y].mean() + by_column[x].mean()

    y, x = np.arange(crop.top, crop.bottom), np.arange(crop.left, crop.right)
    places = [(y, x)] if planes > 1 else [(y[y % 2 == site // 2], x[x % 2 == site % 2]) for site in range(4)]
    # Rounded, so that the error of the sums does not show in a level such as 64.1.
    return np.concatenate([mean(y - active.top, x - active.left) for y, x in places]).round(6).clip(min=0)
