"""A stand-in camera under the real picamera2 and libcamera bindings. `scripts/try-picamera2` runs it."""
