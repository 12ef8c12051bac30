"""The stage of CONTRIBUTING.md, added to a copy of the package as it says."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import firmware_sim
import isp
from tests.docs.pages import ROOT, blocks

USES = """
import json, isp, firmware_sim
from isp.training.examples import Viewer
from tests.stages.test_veil import test_the_veil_is_taken_off

test_the_veil_is_taken_off()
isp.run("a.npy", "a.png", taps="taps")
firmware_sim.export("a.npy", "export", firmware=True)

# In float it runs alone, since Numba would compile the copy's whole front end afresh.
floating = isp.Pipeline(precision="float")
(veil,) = (stage for stage in floating.stages if stage.name == "veil")
(call,) = veil.configure(isp.Pipeline().front_end(isp.read("a.npy")).mode)
veil.output[:] = 0.5
call.function(*call.arguments)

added = {"after-veil": lambda image, frame: image}
print(json.dumps({
    "profile": [row["name"] for row in isp.profile("a.npy", frames=1, stages=added).runs[0]["stages"]],
    "budget": json.dumps(firmware_sim.simulate("a.npy", frames=2).as_dict()),
    "training": float(Viewer().pipeline.front_end(isp.read("a.npy")).linear().mean()),
    "float": float(veil.output.mean()),
}))
"""


def test_one_file_and_one_line_give_a_stage_to_every_tool(tmp_path):
    for package in isp, firmware_sim:
        shutil.copytree(Path(package.__file__).parent, tmp_path / package.__name__)
    for block in blocks(ROOT / "CONTRIBUTING.md"):
        if block.language == "py":
            file = tmp_path / block.text.split()[1]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(block.text, "utf-8")
    (tmp_path / "tests/__init__.py").touch()
    listing = tmp_path / "isp/stage_list.py"
    text = listing.read_text("utf-8").replace("    LensShading,\n", "    LensShading,\n    Veil,\n")
    listing.write_text(text.replace("\nSTAGES", "from isp.stages.veil import Veil\n\nSTAGES"), "utf-8")
    np.save(tmp_path / "a.npy", np.full((48, 64, 3), 0.5))

    seen = json.loads(subprocess.check_output([sys.executable, "-c", USES], cwd=tmp_path))
    assert seen["profile"][:4] == ["front_end", "veil", "after-veil", "gray_world"]
    assert "veil_levels" in seen["budget"]
    np.testing.assert_allclose([seen["training"], seen["float"]], 0.5 - 1 / 256, atol=1e-4)
    np.testing.assert_allclose(np.load(tmp_path / "taps/a/veil.npy") / 2**15, 0.5 - 1 / 256, atol=1e-4)
    assert list(tmp_path.glob("export/**/*veil*.bin"))
    code = "".join(file.read_text("utf-8") for file in tmp_path.glob("export/**/*.[ch]"))
    assert "veil_levels" in code.lower() and "Subtract in place" in code
