"""Where the wrappers that set-up installs enter Python. Installed scripts name this package, so it cannot move."""
