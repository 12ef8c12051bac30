"""The pipeline in time, as firmware runs it, and what is handed over to firmware."""

from firmware_sim.handover.counting import count_instructions
from firmware_sim.handover.dump_check import check_dumps
from firmware_sim.handover.export import export
from firmware_sim.loop.frame_loop import FrameLoop, FrameRecord
from firmware_sim.loop.simulation import simulate
from firmware_sim.loop.target import Control, Target, load_target

__all__ = [
    "Control",
    "FrameLoop",
    "FrameRecord",
    "Target",
    "check_dumps",
    "count_instructions",
    "export",
    "load_target",
    "simulate",
]
