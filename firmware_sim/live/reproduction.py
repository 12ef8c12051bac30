"""The `isp run` command that makes a snapshot's picture again."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from firmware_sim.live.session import LiveFrame
from isp.options import option_name
from isp.pipeline import Pipeline
from isp.settings import Settings, skip_names
from isp.sources.reader import read

_PIPELINE_OPTIONS = "awb", "precision", "backend", "model", "demosaic"
_DEFAULTS = vars(Settings()) | {"model": "default"}


def reproduce(
    shown: LiveFrame, raw: Path, pipeline: Pipeline, options: Mapping[str, Any]
) -> tuple[str, list[str]]:
    """Return the command for a frame that was saved as `raw`, and remarks on what it cannot repeat.

    `pipeline` has the frame's settings, and `options` are the keywords of the run.
    """
    record, awb, remarks = shown.record, shown.settings.awb, []
    given = {name: options.get(name) for name in _PIPELINE_OPTIONS} | {"awb": awb}
    if shown.fed.clip or record.locked or callable(awb):
        given["awb"] = "manual:r={:.7g},g={:.7g},b={:.7g}".format(*record.gains)
        if not callable(awb) and pipeline.estimator.measures:
            remarks.append(
                f"The gains were {'locked' if record.locked else 'smoothed by the loop'}, so the command "
                f"states them. With --awb {awb} it estimates the light from this frame alone."
            )
    view = pipeline.front_end(read(raw))
    pipeline.render(view, record.gains)
    if view.exposure_gain != record.digital_gain:
        given["exposure-gain"] = str(record.digital_gain)
    flags = [(name, value) for name, value in given.items() if not _is_default(name, value)]
    flags += [("skip", name) for name in sorted(skip_names(options.get("skip") or ()))]
    for name, function in shown.settings.stages.items():
        flags.append(("stage", f"{name}={function}" if isinstance(function, str) else function))
    words = ["isp", "run", os.path.join("." * str(raw).startswith("-"), raw), "--full"]
    words += ["--no-refine"] * (not shown.settings.refine)
    for name, value in flags:
        if isinstance(value, str | os.PathLike):
            words += [f"--{name}", os.fspath(value)]
        else:
            remarks.append(f"Add --{name} for {option_name(value)}, which was given as a Python object.")
    return shlex.join(words), remarks


def _is_default(name: str, value: Any) -> bool:
    return value is None or (isinstance(value, str) and value == _DEFAULTS.get(name))
