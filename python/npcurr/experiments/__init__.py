"""Settings, run folders and studies. Nothing below this folder knows `Settings`."""
