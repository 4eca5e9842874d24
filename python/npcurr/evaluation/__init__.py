"""Metrics, and scores on whole task sets."""
