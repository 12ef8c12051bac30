"""Estimators of the light, and its refinement by memory colours."""
