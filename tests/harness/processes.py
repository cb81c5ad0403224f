from contextlib import suppress

import psutil

from console.server.postgres.embedded import is_alive

__all__ = ["is_alive", "memory_mb"]


def memory_mb(processes, measure="pss"):
    """By default a page that several processes share counts once, which makes sums meaningful. Linux only."""
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += getattr(process.memory_full_info(), measure)
    return total / 1e6
