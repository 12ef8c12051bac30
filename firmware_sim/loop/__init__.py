"""The pipeline in time: deadlines, gain control and memory on a target."""
