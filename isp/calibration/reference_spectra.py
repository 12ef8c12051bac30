"""Published spectra, on the grid of `WAVELENGTHS`.

`scripts/copy-spectra.py` copies them from colour-science (BSD-3-Clause), and a test holds them to it.
Importing that library would take longer than a small study, and again in each worker.

- `chart`: BabelColor's average of 30 ColorCheckers, by Danny Pascale.
- `samples`: the 99 colour samples of CIE 224.
- `camera`: a Nikon D5100, as the National Physical Laboratory measured it.
- `srgb_basis`: Mallett and Yuksel's three smooth spectra.
- `light NAME`: the CIE's and ISO's standard lights, with names in capitals.
"""

from functools import cache
from pathlib import Path

import numpy as np

PATH = Path(__file__).with_suffix(".npz")


def reference(name: str) -> np.ndarray:
    """Return a copy of (spectra, WAVELENGTHS). Raises KeyError for an unknown name."""
    return _read(name).copy()


@cache
def _read(name: str) -> np.ndarray:
    with np.load(PATH, allow_pickle=False) as spectra:
        return spectra[name]
