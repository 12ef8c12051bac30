"""The frame loop's time over the pipeline's, on the same frames in one interleaved run.

usage: python benchmarks/frame_loop.py [FRAMES]
"""

import sys
from itertools import cycle, islice
from time import perf_counter

from firmware_sim import simulate
from firmware_sim.loop.shots import Scenario, Shot
from isp import Pipeline
from isp.studies.demonstration import demo_frame

ROUNDS = 3


def main(count):
    pipeline = Pipeline()
    made = [read().frame for read in Scenario("still", Shot(*demo_frame()), pipeline, 16, 0)]
    frames = list(islice(cycle(made), count))

    def alone():
        for frame in frames:
            pipeline.process(frame)

    runs = {
        "pipeline alone": alone,
        "loop, interval 1": lambda: simulate(frames, interval=1).as_dict(),
        "loop, default interval": lambda: simulate(frames).as_dict(),
    }
    simulate(made)
    seconds = {name: [] for name in runs}
    for _ in range(ROUNDS):
        for name, run in runs.items():
            start = perf_counter()
            run()
            seconds[name].append(perf_counter() - start)
    for name, times in seconds.items():
        print(f"{name:24}{min(times):7.2f} s {min(times) / min(seconds['pipeline alone']):6.2f}x")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
