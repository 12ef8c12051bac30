"""What is known of a sensor: sensor files, Raspberry Pi tunings, and their curves."""
