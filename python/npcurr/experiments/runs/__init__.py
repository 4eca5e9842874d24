"""A run on disk, and the driver that fills it."""
