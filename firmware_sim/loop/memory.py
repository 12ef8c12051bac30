"""What the loop holds on a target, against its budget."""

from typing import Any

from firmware_sim.loop.target import Target
from isp.frame import Frame
from isp.studies.inventory import BUFFER, TABLE, inventory


def memory_use(frame: Frame, target: Target, settings: dict[str, Any]) -> dict[str, Any]:
    """Everything is allocated once and nothing is overlaid, so the peak is the sum."""
    items = [holding.as_dict() for holding in inventory(frame, **settings)]
    samples = frame.size[0] * frame.size[1] * (1 if frame.layout.order else 3) * target.frame_buffers
    raw = {"name": "raw_frames", "kind": BUFFER, "format": frame.layout.name, "bits": frame.layout.bits}
    sizes = {
        "bytes": frame.pixels.nbytes * target.frame_buffers,
        "packed_bytes": samples * frame.layout.bits // 8,
    }
    items.append(raw | {"values": samples} | sizes)
    if target.control.spread and target.control.interval > 1:
        # Rendering reuses the buffer of the normalised image, which a spread recognition still needs.
        items += [item | {"name": "held_for_recognition"} for item in items if item["name"] == "normalise"]
    size = "packed_bytes" if target.packed else "bytes"
    totals = {f"{k}_bytes": sum(item[size] for item in items if item["kind"] == k) for k in (TABLE, BUFFER)}
    peak = sum(totals.values())
    budget = None if target.memory_kib is None else round(1024 * target.memory_kib)
    return {
        "peak_bytes": peak,
        **totals,
        "budget_bytes": budget,
        "fits": budget is None or peak <= budget,
        "items": sorted(items, key=lambda item: -item[size]),
    }
