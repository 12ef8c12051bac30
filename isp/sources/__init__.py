"""Anything to `Frame`s: raw files, dumps, images, arrays and datasets."""

from isp.sources.reader import read

__all__ = ["read"]
