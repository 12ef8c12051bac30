"""Measuring a sensor: finding and fitting a chart, and flat fields."""
