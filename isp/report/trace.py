"""A profile in Chrome's trace event format, which Perfetto opens."""

import json
from typing import Any

from isp.io.files import PathLike, write_bytes
from isp.studies.profiling import Profile

FORMAT_VERSION = 1
_NANOSECONDS_PER_MICROSECOND = 1000


def write_trace(path: PathLike, profile: Profile) -> None:
    """Write a track for each run, with a slice for each frame and its stages inside it."""
    origin = profile.timings[0].laps[0].start
    events: list[dict[str, Any]] = []
    for number, timing in enumerate(profile.timings, 1):
        track = {"pid": 1, "tid": number}
        events.append({"ph": "M", "name": "thread_name", "args": {"name": timing.name}, **track})
        for lap in timing.laps:
            for name, start, duration in [("frame", lap.start, lap.end - lap.start), *lap.spans()]:
                # Whole microseconds: slices that overlap by a rounding error would not nest.
                begin, end = ((t - origin) // _NANOSECONDS_PER_MICROSECOND for t in (start, start + duration))
                events.append({"ph": "X", "name": name, "ts": begin, "dur": end - begin, **track})
    trace = {"traceEvents": events, "displayTimeUnit": "ms", "otherData": {"version": FORMAT_VERSION}}
    write_bytes(path, json.dumps(trace).encode())
