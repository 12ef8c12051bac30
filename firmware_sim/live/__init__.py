"""The frame loop in real time, on a camera or on files."""
