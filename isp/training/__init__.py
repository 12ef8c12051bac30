"""Many frames in, a model out."""
