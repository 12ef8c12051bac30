"""Options that several commands share. Their parameters are named as in the Python calls."""

from collections.abc import Callable
from functools import reduce, wraps
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from isp.cli.output import Output
from isp.errors import IspError

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# Whether a path can be read is left to its reader, so that one bad file does not end a batch.
PATH = click.Path(path_type=Path, readable=False)
OUTPUT_FILE = click.Path(path_type=Path, readable=False, dir_okay=False)


def _levels(text: str) -> list[float]:
    try:
        return [float(level) for level in text.split(",")]
    except ValueError:
        raise ValueError(f"{text!r}. Give one number, or R,G,B, or R,Gr,Gb,B.") from None


def _stages(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    stages: dict[str, str] = {}
    for text in given:
        name, _, function = (part.strip() for part in text.partition("="))
        if not (name and function):
            raise IspError(f"--stage is {text!r}. Write NAME=FILE.py:FUNCTION.")
        if name in stages:
            raise IspError(f"--stage gives {name!r} twice. Keep one, or call both from one function.")
        stages[name] = function
    return stages


def _together(*options: Decorator) -> Decorator:
    """Return one decorator that adds all of `options`, in this order."""
    return lambda function: reduce(lambda decorated, option: option(decorated), reversed(options), function)


_ESTIMATOR_HELP = (
    "The estimator of the initial light: gray-world, max-rgb, shades-of-gray, gray-edge, learned, bayes, "
    "manual or FILE.py:FUNCTION."
)

read_options = _together(
    click.option(
        "--sensor",
        metavar="FILE",
        help="A sensor file, a Pi tuning file, or srgb. It overrides what a DNG says.",
    ),
    click.option("--size", metavar="WxH", help="The size of a headerless dump; WxHxN for N frames."),
    click.option("--format", metavar="NAME", help="The dump's format, such as SBGGR10_CSI2P or SRGGB14."),
    click.option(
        "--stride", type=int, metavar="BYTES", help="The length of the dump's rows, if they are padded."
    ),
    click.option(
        "--black", type=_levels, metavar="LEVELS", help="The black level: one number, or R,Gr,Gb,B."
    ),
    click.option(
        "--white", type=_levels, metavar="LEVELS", help="The white level: one number, or R,Gr,Gb,B."
    ),
)


def pipeline_options(*several: str) -> Decorator:
    """Add every option of `Pipeline`. The flags in `several` may be repeated, and come as tuples."""

    def named(flag: str, default: str, metavar: str, text: str) -> Decorator:
        if flag not in several:
            return click.option(flag, default=default, metavar=metavar, help=text)
        text += " Repeat it to compare."
        return click.option(flag, default=[default], multiple=True, metavar=metavar, help=text)

    return _together(
        named("--awb", "gray-world", "NAME", _ESTIMATOR_HELP),
        click.option("--refine/--no-refine", default=True, help="Refine the light by memory colours."),
        named("--precision", "fixed", "TABLE", "The precision table: fixed, float or a TOML file."),
        named(
            "--backend",
            "auto",
            "NAME",
            "The code to run: auto, c, numba, c-scalar, c-avx2, c-avx512 or c-neon.",
        ),
        named("--model", "default", "FILE", "The model: default, paper or a file from isp train."),
        click.option(
            "--skip",
            multiple=True,
            metavar="STAGE",
            help="Switch off a stage: defects, shading, exposure, matrix, tone or gamma. Repeatable.",
        ),
        click.option(
            "--stage",
            "stages",
            multiple=True,
            callback=_stages,
            metavar="NAME=FILE.py:FUNCTION",
            help="Run your function in place of a stage, or behind one as after-NAME. Repeatable.",
        ),
    )


def output_options(*flags: str) -> Decorator:
    """Add `--json` and those of `--csv` and `--report` that are named. The command gets them as `out`."""
    files = {
        "--csv": click.option("--csv", type=OUTPUT_FILE, metavar="FILE", help="Write the rows as CSV."),
        "--report": click.option(
            "--report", type=OUTPUT_FILE, metavar="FILE.html", help="Write a report page."
        ),
    }
    json_option = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def with_output(
            as_json: bool, csv: Path | None = None, report: Path | None = None, **rest: Any
        ) -> Any:
            return command(out=Output(as_json, csv, report), **rest)

        return _together(*(files[flag] for flag in flags), json_option)(with_output)

    return decorate


def corners_option(multiple: bool) -> Decorator:
    """Add `--corners`, which may be repeated if `multiple`."""
    where = "The outer corners of the chart's patches, clockwise from dark skin.  [default: search for it]"
    return click.option("--corners", multiple=multiple, metavar="x,y,...", help=where)


demosaic_option = click.option(
    "--demosaic",
    default="malvar",
    metavar="NAME",
    help="The demosaic of full-size pictures: malvar or bilinear.",
)
daylight_option = click.option(
    "--daylight/--no-daylight",
    default=True,
    help="Let the pipeline use each sensor's daylight white, d65_white.",
)
cluster_option = click.option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
jobs_option = click.option(
    "--jobs", type=int, metavar="N", help="How many processes to use.  [default: every core]"
)


def is_typed(name: str) -> bool:
    """Return whether the user gave the running command's parameter of this name."""
    return click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE
