"""How much more memory the process can take. Systems that overcommit would grant more, and then kill it."""

import math
import os
import re
from contextlib import suppress

SMALL = 1 << 26  # bytes that are taken without asking


def _number_in(path: str, pattern: str = r"(\d+)") -> float:
    with suppress(OSError), open(path) as file:
        if match := re.search(pattern, file.read()):
            return float(match[1])
    return math.inf


def available_bytes() -> float:
    """Infinite where it cannot be known, as on Windows, whose allocations fail cleanly."""
    free = 1024 * _number_in("/proc/meminfo", r"MemAvailable:\s*(\d+)")
    if free == math.inf:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    container = min(_number_in("/sys/fs/cgroup/memory.max"), _number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
    return min(
        free, container - 1024 * _number_in("/proc/self/status", r"RssAnon:\s*(\d+)") if container < math.inf else free
    )


def has_room(n_bytes: int) -> bool:
    return n_bytes < SMALL or n_bytes < available_bytes()
