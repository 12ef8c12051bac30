"""Sensor-to-sensor studies: what `isp vary` does."""
