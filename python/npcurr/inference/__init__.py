"""Predicting with a trained network: from the caller's arrays to distributions and samples."""
