"""The optimiser, the jitted step and the one training loop."""
