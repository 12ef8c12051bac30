"""Closed-loop automatic exposure."""
