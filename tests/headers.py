"""Compiling the header of an export as firmware would, with warnings as errors."""

import subprocess

from firmware_sim import export

FLAGS = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-c", "-o", "/dev/null"]
FIRMWARE = """
#include <stddef.h>
#include "isp_model.h"
#define FEATURE(prefix, stage, lanes) + sizeof isp_table_##prefix##_basis + sizeof stage + lanes
const size_t bytes = 0 ISP_FEATURES(FEATURE);
"""


def compile_header(folder):
    command = ["cc", *FLAGS, "-I", folder, "-x", "c", "-"]
    compiled = subprocess.run(command, input=FIRMWARE, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stderr[:2000]


def export_and_compile(*arguments, **options):
    exported = export(*arguments, **options)
    compile_header(exported.folder)
    return exported
