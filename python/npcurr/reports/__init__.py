"""Every figure, text table and page."""
