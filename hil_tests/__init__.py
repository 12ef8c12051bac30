"""Checks of a camera rig: `pytest hil_tests --camera pi`, or `python -m hil_tests` where it is installed."""
