"""The pipeline in time, as firmware runs it, and what is handed over to firmware."""

from firmware_sim.loop import FrameLoop
from firmware_sim.record import FrameRecord
from firmware_sim.target import Control, Target

__all__ = ["Control", "FrameLoop", "FrameRecord", "Target"]
