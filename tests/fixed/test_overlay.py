"""Buffers that are laid over each other."""

from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import isp
from isp.fixed.memory import Memory
from isp.fixed.overlay import Locator, Moment, Slot, lay_out


def slots(*sizes, kept=()):
    memory = Memory(isp.Precision())
    for i, size in enumerate(sizes):
        memory.buffer(str(i), size, np.uint8, is_kept=i in kept)
    return [Slot.of(allocation, 0) for allocation in memory.allocations.values()]


def overlap(overlay, a, b):
    starts = overlay.offsets[a], overlay.offsets[b]
    return max(starts) < min(starts[0] + a.allocation.values.nbytes, starts[1] + b.allocation.values.nbytes)


def test_a_chain_of_images_needs_two_at_a_time_unless_one_is_a_result():
    a, b, c = slots(10_000, 10_000, 10_000)
    chain = [Moment(0, [a, b]), Moment(0, [b, c])]
    assert 20_000 <= lay_out([chain]).scratch_bytes < 20_200
    assert 30_000 <= lay_out([chain], results=[a]).scratch_bytes < 30_300


def test_scratch_does_not_outlast_a_run_of_its_phase():
    a, b = slots(1000, 1000)
    assert overlap(lay_out([[Moment(0, [a]), Moment(1, [b]), Moment(0, [a])]]), a, b)
    assert not overlap(lay_out([[Moment(0, [a]), Moment(0, [b]), Moment(0, [a])]]), a, b)


@given(
    st.lists(st.integers(1, 3000), min_size=6, max_size=6),
    st.sets(st.integers(0, 5), max_size=2),
    st.lists(st.lists(st.sets(st.integers(0, 5)), max_size=6), max_size=3),
)
def test_no_call_overwrites_what_a_later_one_reads(sizes, kept, schedules):
    every = slots(*sizes, kept=kept)
    overlay = lay_out([[Moment(0, [every[i] for i in call]) for call in calls] for calls in schedules])
    used = {i for calls in schedules for call in calls for i in call}
    for calls in schedules:
        for now in range(len(calls)):
            alive = set().union(*calls[: now + 1]) & set().union(*calls[now:]) | kept & used
            assert not any(overlap(overlay, every[i], every[j]) for i, j in combinations(alive, 2))
    for i in used:
        start, end = overlay.offsets[every[i]], overlay.kept_bytes + overlay.scratch_bytes
        assert start % 64 == 0 and start + sizes[i] <= end and (start < overlay.kept_bytes) == (i in kept)


def test_a_view_is_found_in_its_allocation_and_a_copy_is_not():
    memory = Memory(isp.Precision())
    image = memory.buffer("image", (4, 10), np.int16)
    memory.table("first_row", image[0], "integer", "lies inside it")
    held = memory.allocations
    locate = Locator(held.values()).find
    assert locate(image[1:, 2:-2]) == (held["image"], 2 * 12)
    assert locate(image[0]) == (held["image"], 0)
    assert Locator([held["first_row"]]).find(image) is None and locate(image.copy()) is None
