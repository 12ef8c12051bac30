"""The whole path on a photograph that scikit-learn ships: what `isp demo` does."""

from dataclasses import dataclass, field
from typing import Unpack

import cv2
import numpy as np

from isp.awb.lights import gains_for
from isp.frame import Frame
from isp.io.files import PathLike
from isp.io.images import write_image
from isp.io.outputs import picture_path
from isp.options import guard_inputs
from isp.pipeline import Pipeline
from isp.result import Triple
from isp.settings import PipelineOptions, Settings
from isp.sources.scenes import Scene, sample_photograph
from isp.sources.virtual import VirtualSensor
from isp.studies.batch import Processed, describe_frame
from isp.studies.batch.explanation import explain

KELVIN = 5500
SCENE = f"The trees of scikit-learn's china.jpg (danielbuechele, CC BY 2.0), under daylight of {KELVIN} K."
CAVEAT = "This is a chosen example: so much green fools gray-world. isp evaluate measures whole datasets."

_TREES = np.s_[280:]
_CAPTION_ROWS = 28


@dataclass(frozen=True, eq=False)
class Demonstration:
    processed: Processed
    picture: np.ndarray = field(repr=False)  # under the initial, the refined and the true light


def demo_frame() -> tuple[Frame, Triple]:
    """Return the scene on a virtual 10-bit Bayer sensor, and its true light."""
    scene = sample_photograph("china.jpg")[_TREES]
    camera, light = VirtualSensor(), f"daylight:{KELVIN}"
    # Enlarging stands in for the lens: detail as fine as the mosaic would alias into false colour.
    enlarged = cv2.resize(scene, None, fx=2, fy=2, interpolation=cv2.INTER_LANCZOS4)
    return camera.expose(Scene.lifted(enlarged), light), camera.true_light(light)


def demo(output: PathLike | None = None, **options: Unpack[PipelineOptions]) -> Demonstration:
    """Run `demo_frame` through the pipeline, and write the picture if `output` is given."""
    guard = guard_inputs([], options)
    guard.claim(path := picture_path(output, "demo", guard))
    pipeline, (frame, truth) = Pipeline.of(Settings(**options)), demo_frame()
    result = pipeline.process(frame)
    explanation = explain(pipeline, frame, result, truth)
    processed = Processed(frame.name, result, describe_frame(frame), truth, path, None, explanation)
    errors = processed.errors()
    panels = {
        f"Initial light: {errors['initial_error']:.1f} degrees off": result.initial_illuminant,
        f"After the memory colours: {errors['error']:.1f} degrees off": result.illuminant,
        "True light": truth,
    }
    picture = np.vstack(
        [
            _captioned(pipeline.develop(frame, gains_for(light, pipeline.precision)), text)
            for text, light in panels.items()
        ]
    )
    if path:
        write_image(path, picture)
    return Demonstration(processed, picture)


def _captioned(developed: np.ndarray, caption: str) -> np.ndarray:
    image = cv2.resize(developed, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    strip = np.full((_CAPTION_ROWS, image.shape[1], 3), 255, np.uint8)
    cv2.putText(
        strip, caption, (6, _CAPTION_ROWS - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA
    )
    return np.vstack([strip, image])
