"""The live page: its pictures, its server, and the call that runs them beside the frame loop."""
