"""Settings, their layers and their names. Nothing here loads JAX, so mistakes are caught early."""
