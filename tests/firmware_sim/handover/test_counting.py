"""Instructions on the emulated processors, and what reads them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import firmware_sim.handover
import isp
from firmware_sim import count_instructions, load_target, simulate
from firmware_sim.handover.c_text import render
from firmware_sim.handover.kept_kernels import kept_kernels
from firmware_sim.handover.processors import PROCESSORS, require_tools
from isp.cli import main
from isp.studies.baseline import Baseline
from tests.models import short_model
from tests.photographs import SENSOR, scene, shoot

# Two instructions a turn, on either processor.
LOOP = r"""
#include "platform.h"
static uint64_t spin(uintptr_t turns)
{
    restart_count();
    __asm__ volatile("1: subs %0, %0, #1; bne 1b" : "+r"(turns) : : "cc");
    return instructions();
}
int main(void)
{
    uint64_t (*volatile run)(uintptr_t) = spin;
    for (uintptr_t turns = 2; turns < 2000000; turns *= 7) print_number(run(turns + 1) - run(1) - 2 * turns);
    return 0;
}
"""


def need(cpu):
    try:
        require_tools(PROCESSORS[cpu])
    except isp.IspError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.mark.parametrize("cpu", PROCESSORS)
def test_a_loop_of_known_length_is_counted_exactly(cpu, tmp_path):
    need(cpu)
    shutil.copytree(Path(firmware_sim.handover.__file__).with_name("harness"), tmp_path / "harness")
    (tmp_path / "harness/count.c").write_text(LOOP)
    (tmp_path / "Makefile").write_text(render("Makefile", processors=PROCESSORS.values(), flags=["-O2"]))
    (tmp_path / "out").mkdir()
    (tmp_path / "out/libisp.a").write_bytes(b"!<arch>\n")  # an empty archive
    command = [
        "make",
        "--silent",
        f"CPU={cpu}",
        "OUT=out",
        "--assume-old=out/libisp.a",
        "--assume-old=size",
        "count",
    ]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr == "0" * 8


@pytest.fixture(scope="module")
def frame():
    return shoot(scene("trees")[:96, :128])


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    """It holds what the command wrote."""
    need("cortex-a72")
    folder = tmp_path_factory.mktemp("counts")
    (folder / "<b>.raw").write_bytes(bytes(frame.pixels.nbytes) + frame.pixels.tobytes())
    SENSOR.save(folder / "sensor.json")
    short_model().save(folder / "model.npz")
    words = (
        "profile <b>.raw --size 128x96x2 --format SRGGB12 --sensor sensor.json --cpu Cortex-A72 --mhz 1000"
    )
    with pytest.MonkeyPatch.context() as patch, open(folder / "counts.json", "w") as output:
        patch.chdir(folder)
        patch.setattr("sys.stdout", output)
        assert (
            main([*words.split(), "--model", "model.npz", "--json", "--csv", "c.csv", "--report", "c.html"])
            == 0
        )
    return folder


@pytest.fixture
def counts(folder):
    return json.loads((folder / "counts.json").read_text())


def test_the_stages_are_those_of_a_timed_profile_and_add_up(counts, frame):
    timed = isp.profile(frame, frames=1, model=short_model()).as_dict()
    assert [stage["name"] for stage in counts["stages"]] == [stage["name"] for stage in timed["stages"]]
    assert counts["fingerprints"] == timed["fingerprints"] and counts["mode"].keys() == timed["mode"].keys()
    assert all(0 < stage["instructions"] == sum(stage["kernels"].values()) for stage in counts["stages"])
    black, lit = counts["frame_instructions"]
    assert black < lit == counts["total"]["instructions"] == sum(s["instructions"] for s in counts["stages"])
    ends = [counts["total"][f"estimated_{end}_ms"] for end in ("min", "max")]
    assert ends == pytest.approx(
        [lit * cycles / 1e6 for cycles in counts["estimate"]["cycles_per_instruction"]]
    )


def test_the_report_and_the_csv_have_the_counts(counts, folder):
    page, total = (folder / "c.html").read_text("utf-8"), counts["total"]["instructions"]
    assert (
        f"{total:,}" in page and "an estimate" in page and "&lt;b&gt;.raw" in page and "<b>.raw" not in page
    )
    assert (folder / "c.csv").read_text().splitlines()[-1].startswith(f"cortex-a72,total,{total},")


def test_a_simulation_charges_the_longest_estimate(counts, folder, frame):
    (folder / "board.toml").write_text('profile = "counts.json"\nprofile_scale = 2')
    costs = {stage["name"]: 2 * stage["instructions"] * 1.2 / 1e6 for stage in counts["stages"]}
    assert load_target(folder / "board.toml").costs_ms == pytest.approx(costs)
    simulation = simulate([frame, frame], folder / "board.toml", model=short_model())
    worst = simulation.summary["worst_case"]
    assert any("were not measured" in warning for warning in simulation.warnings)
    assert not worst["without_cost"] and worst["frame_ms"] == pytest.approx(sum(costs.values()), abs=1e-3)


def test_a_baseline_of_counts_has_no_noise_and_suits_no_other_processor(counts, folder, frame):
    baseline = Baseline.load(folder / "counts.json")
    counts["stages"][1]["instructions"] += 1
    (line,) = baseline.slowdowns(counts, 0)
    assert line.startswith("gray_world grew") and not baseline.slowdowns(counts)
    for other in counts | {"cpu": "cortex-m4"}, isp.profile(frame, frames=1).as_dict():
        with pytest.raises(isp.IspError, match="another board"):
            baseline.slowdowns(other)


def test_compiled_kernels_are_kept_for_the_same_sources_and_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache := tmp_path / "cache"))
    out = tmp_path / "out"

    def is_spared(source, how="gcc 12"):
        shutil.rmtree(out, ignore_errors=True)
        (tmp_path / "kernels.c").write_text(source)
        with kept_kernels(tmp_path, out, how):
            if out.exists():
                return (out / "kernels.o").read_text() == f"made of {source}"
            out.mkdir()
            for name in "kernels.o", "kernels.su":
                (out / name).write_text(f"made of {source}")
        return False

    assert [is_spared("a"), is_spared("a"), is_spared("b"), is_spared("a", "gcc 13")] == [0, 1, 0, 0]
    for entry in cache.rglob("*.zip"):
        entry.write_bytes(entry.read_bytes().replace(b"made of", b"damaged"))
    assert [is_spared("a"), is_spared("a")] == [0, 1]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "kernels.c"))  # where no folder can be
    assert [is_spared("a"), is_spared("a")] == [0, 0]


def test_missing_tools_get_one_line_with_their_packages(frame, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(isp.IspError, match=r"^[^\n]*apt-get install make gcc-arm-none-eabi qemu-system-arm$"):
        count_instructions(frame, "cortex-m7")
