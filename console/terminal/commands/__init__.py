"""One module for each command, with its `HELP`, `add_arguments` and `run`. `run` returns the exit status."""
