"""The cores and the memory that this process may use. In a container, they are fewer than the host's."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
lazy from joblib import cpu_count

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# For cgroup v2 and v1: the folder, the files with the limit and the usage, and the reclaimable statistic.
CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def usable_cores() -> int:
    return int(cpu_count())


def available_memory() -> int:
    """Free bytes, within any limit of the container or of `ulimit -v`."""
    return max(0, min(psutil.virtual_memory().available, *_cgroup_room(), _address_space_room()))


def _cgroup_room() -> Iterator[int]:
    """The bytes left under each limit, from this process's own control group up to the root."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in CGROUP_FILES:
            limit, usage, reclaimable = CGROUP_FILES[controller]
            for level in (Path(group), *Path(group).parents):
                folder = CGROUPS / controller / level.relative_to("/")
                with suppress(OSError, ValueError):  # no such level, or "max" for no limit
                    stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    used = int((folder / usage).read_text()) - int(stats.get(reclaimable, 0))
                    yield int((folder / limit).read_text()) - used


def _address_space_room() -> int:
    process = psutil.Process()
    limit = process.rlimit(psutil.RLIMIT_AS)[0] if hasattr(process, "rlimit") else -1
    return int(limit - process.memory_info().vms) if limit >= 0 else 2**63
