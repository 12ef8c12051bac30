"""Keeps cross-compiled kernels in the user's cache. They take most of a build, and depend on no frame."""

import hashlib
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from isp.errors import IspError
from isp.io.cache import cache_folder
from isp.io.files import atomic_output, write_bytes

_SOURCES = "Makefile", "kernels.[ch]", "native/**/*.h"
_PRODUCTS = "kernels.o", "kernels.su"


@contextmanager
def kept_kernels(folder: Path, out: Path, how: str) -> Iterator[None]:
    """Spare the block's `make` in `folder` the kernels in `out`, if they were once compiled in this way.

    `how` names the compiler and the variables of make. A cache that fails only costs the compilation.
    """
    sources = [path.read_bytes() for pattern in _SOURCES for path in sorted(folder.glob(pattern))]
    key = hashlib.sha256(b"\0".join([how.encode(), *sources])).hexdigest()[:32]
    entry = cache_folder("firmware") / f"{key}.zip"
    products = _read(entry)
    for name, content in products.items():
        write_bytes(out / name, content)
    yield
    if not products:
        with suppress(IspError), atomic_output(entry) as file, zipfile.ZipFile(file, "w") as archive:
            for name in _PRODUCTS:
                archive.write(out / name, name)


def _read(entry: Path) -> dict[str, bytes]:
    with suppress(Exception), zipfile.ZipFile(entry) as archive:  # damaged bytes can raise anything
        return {name: archive.read(name) for name in _PRODUCTS}
    return {}
