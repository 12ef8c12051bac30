"""Options that several commands share. Their parameters are named as in the Python calls."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# Whether a path can be read is left to its reader, so that one bad file does not end a batch.
PATH = click.Path(path_type=Path, readable=False)
OUTPUT_FILE = click.Path(path_type=Path, readable=False, dir_okay=False)


def _levels(text: str) -> list[float]:
    try:
        return [float(level) for level in text.split(",")]
    except ValueError:
        raise ValueError(f"{text!r}. Give one number, or R,G,B, or R,Gr,Gb,B.") from None


def _gathered(keyword: str, **options: Decorator) -> Decorator:
    """Add `options` to a command, which gets their values as the one dictionary `keyword`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def gather(**values: Any) -> Any:
            group = {name: values.pop(name) for name in options}
            return function(**values, **{keyword: group})

        decorated: Callable[..., Any] = gather
        for option in reversed(options.values()):
            decorated = option(decorated)
        return decorated

    return decorate


read_options = _gathered(
    "reading",
    sensor=click.option(
        "--sensor", metavar="FILE", help="A sensor file, or srgb. Overrides what a DNG says."
    ),
    size=click.option("--size", metavar="WxH", help="The size of a headerless dump; WxHxN for N frames."),
    format=click.option("--format", metavar="NAME", help="Its format, such as SBGGR10_CSI2P or SRGGB14."),
    stride=click.option("--stride", type=int, metavar="BYTES", help="The length of its rows, if padded."),
    black=click.option("--black", type=_levels, metavar="LEVELS", help="Black: one number, or R,Gr,Gb,B."),
    white=click.option("--white", type=_levels, metavar="LEVELS", help="White, in the same form."),
)

# Each option of `Pipeline`: its flag, and how Click takes it.
_PIPELINE: dict[str, tuple[str, dict[str, Any]]] = {
    "awb": (
        "--awb",
        {"default": "gray-world", "metavar": "NAME", "help": "The estimator of the initial light."},
    ),
    "refine": ("--refine/--no-refine", {"default": True, "help": "Refine the light by memory colours."}),
    "precision": (
        "--precision",
        {"default": "fixed", "metavar": "TABLE", "help": "fixed, float or a TOML file."},
    ),
    "backend": (
        "--backend",
        {"default": "auto", "metavar": "NAME", "help": "auto, c, numba, or c-scalar and the like."},
    ),
    "model": ("--model", {"default": "default", "metavar": "FILE", "help": "From isp train, or paper."}),
}


def pipeline_options(several: tuple[str, ...] = (), without: tuple[str, ...] = ()) -> Decorator:
    """The options of `Pipeline`, as the dictionary `settings`. Those in `several` come as tuples."""
    options = {}
    for name, (flag, how) in _PIPELINE.items():
        if name in several:
            how = how | {"multiple": True, "default": [how["default"]]}
            how["help"] += " Repeat it to compare."
        if name not in without:
            options[name] = click.option(flag, **how)
    return _gathered("settings", **options)


def corners_option(multiple: bool) -> Decorator:
    where = "The outer corners of the chart's patches, clockwise from dark skin.  [default: search for it]"
    return click.option("--corners", multiple=multiple, metavar="x,y,...", help=where)


daylight_option = click.option(
    "--daylight/--no-daylight", default=True, help="Let the pipeline use the sensors' d65_white."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
csv_option = click.option("--csv", type=OUTPUT_FILE, metavar="FILE", help="Write the rows as CSV.")
report_option = click.option("--report", type=OUTPUT_FILE, metavar="FILE.html", help="Write a report page.")
cluster_option = click.option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
jobs_option = click.option("--jobs", type=int, metavar="N", help="Processes to use.  [default: every core]")


def is_typed(name: str) -> bool:
    """Whether the user gave the running command's parameter of this name."""
    return click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE
