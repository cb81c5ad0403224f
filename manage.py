#!/usr/bin/env python
"""The `agent-skills` command, run from a checkout."""

from console.cli import main

if __name__ == "__main__":
    main()
