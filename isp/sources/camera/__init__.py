"""A Raspberry Pi camera through picamera2, and a fake one that stands at the same interface."""

from isp.sources.camera.capture import Camera
from isp.sources.camera.options import fake_defaults, is_camera

__all__ = ["Camera", "fake_defaults", "is_camera"]
