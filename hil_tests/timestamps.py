"""A frame's place in the sensor's time."""

from hil_tests.bench import Bench
from isp.frame import Frame


def timed(bench: Bench, frame: Frame) -> Frame:
    """Without timestamps no drop is ever counted, so a check of drops would pass whatever happened."""
    for key in ("SensorTimestamp", "FrameDuration"):
        if not (isinstance(value := frame.metadata.get(key), int) and value > 0):
            (bench.fail if bench.is_live else bench.not_run)(f"needs {key}, which {frame.name} lacks")
    return frame
