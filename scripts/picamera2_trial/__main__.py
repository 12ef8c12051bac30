"""`python -m picamera2_trial MODEL MODULE ARGUMENT...` runs a module with the stand-in as camera 0.

The files `scene` and `lamp` in the current folder say what it looks at. When it stops, it leaves its
controls in `last-frame.json`.
"""

import runpy
import sys

from picamera2_trial.libcamera_camera import install
from picamera2_trial.sensor import MODULES

model, module = sys.argv[1:3]
del sys.argv[1:3]
# The checks allow no drops, which a busy machine would cause. The commands run against the clock.
install(MODULES[model], waits_for_reader=module == "hil_tests")
runpy.run_module(module, run_name="__main__", alter_sys=True)
