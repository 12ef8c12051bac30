"""Many frames in, a table out."""
