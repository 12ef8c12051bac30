"""Where work is kept between runs."""

import os
from pathlib import Path


def cache_folder(name: str) -> Path:
    """Return a folder of the product's in the user's cache directory."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "viewfinder-isp", name)
