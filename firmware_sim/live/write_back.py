"""The loop's gains, sent to the camera."""

from firmware_sim.loop.record import FrameRecord
from isp.sources.camera import Camera


class GainWriter:
    """The camera has its own delay, so it gets the gains as they are written, not as they land."""

    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self._sent: tuple[float, float] | None = None

    def send(self, record: FrameRecord) -> None:
        if not (gains := record.gains if record.locked else record.written):
            return
        red, green, blue = gains
        relative = red / green, blue / green
        if relative != self._sent:
            self._camera.set_controls(ColourGains=relative)
            self._sent = relative
