"""The owner's settings. The launcher reads them before a command starts, so they import little."""
