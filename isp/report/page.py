"""A report: one self-contained HTML page of sections, with its pictures embedded.

Matplotlib and Jinja are imported on first use, so a command that only prints its tables never loads them.
"""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from isp import __version__
from isp.io.files import PathLike, write_bytes
from isp.io.images import encode_png
from isp.io.spelling import printable
from isp.report.tables import Table, setting

if TYPE_CHECKING:
    from jinja2 import Template
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
_PIXELS_PER_INCH, _SHARPNESS = 100, 1.5


@contextmanager
def plot_style() -> Iterator[None]:
    """Apply the reports' style to a function that draws. Dollar signs in a name stay text."""
    import matplotlib

    with matplotlib.rc_context(
        {
            "text.parse_math": False,
            "font.size": 9,
            "figure.constrained_layout.use": True,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
        }
    ):
        yield


def new_figure(width: float, height: float) -> "Figure":
    """Return an empty figure of that size in inches."""
    from matplotlib.figure import Figure

    return Figure((width, height))


def show_percent(axis: "Axis") -> None:
    """Label an axis of shares in percent."""
    from matplotlib.ticker import PercentFormatter

    axis.set_major_formatter(PercentFormatter(1))


@dataclass(frozen=True)
class Picture:
    png: bytes
    width: int
    caption: str

    @staticmethod
    def of_image(rgb: np.ndarray, caption: str, width: int | None = None) -> "Picture":
        return Picture(encode_png(rgb), width or rgb.shape[1], caption)

    @staticmethod
    def of_figure(figure: "Figure", caption: str) -> "Picture":
        stream = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables beside it have the whole name
            figure.savefig(
                stream, format="png", dpi=_PIXELS_PER_INCH * _SHARPNESS, metadata={"Software": None}
            )
        return Picture(stream.getvalue(), round(figure.get_figwidth() * _PIXELS_PER_INCH), caption)

    @property
    def uri(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


@dataclass(frozen=True)
class Section:
    """The verdict is shown first, and the notes after the problems."""

    heading: str = ""
    facts: Mapping[str, object] = field(default_factory=dict)
    problems: Sequence[str] = ()
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    verdict: str = ""
    notes: Sequence[str] = ()


def write_page(path: PathLike, title: str, sections: Sequence[Section]) -> None:
    """Write the page atomically. All text is escaped."""
    page = _template().render(title=title, sections=sections, version=FORMAT_VERSION, release=__version__)
    write_bytes(path, page.lstrip().encode())


@cache
def _template() -> "Template":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.PackageLoader("isp.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    ).get_template("page.html")


def _shown(value: object) -> object:
    """Return a value as printable text. What the template's own macros return is markup already."""
    return value if hasattr(value, "__html__") else printable(setting(value))
