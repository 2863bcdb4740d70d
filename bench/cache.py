"""Times the first and the second start of `tops train` on a dataset with cameras.

Each start trains briefly while its private memory is watched. The cache is made in a temporary
folder. Other arguments go to `tops train`. Exits with 1 if a target is missed.
"""

import argparse
import ctypes
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

# For LIBERO-Goal on two cores.
FIRST_SECONDS, SECOND_SECONDS, PRIVATE_MIB = 60, 1, 1024

SYS_PIDFD_OPEN, SYS_PROCESS_MADVISE, MADV_PAGEOUT = 434, 440, 21

Figures = dict[str, float]


def watch_memory(pid: int, readings: list[Figures]) -> None:
    """Reads the process's sizes, in MiB, until it has ended."""
    with suppress(ProcessLookupError), Path(f"/proc/{pid}/status").open() as status:
        while sizes := re.findall(r"(RssAnon|RssFile|VmData):\s*(\d+)", status.read()):
            readings.append({name: int(size) / 1024 for name, size in sizes})
            time.sleep(0.002)
            status.seek(0)


def evict(pid: int, cache: Path) -> None:
    """Takes the cache's pages away, as a lack of memory would, until the process has ended."""
    libc = ctypes.CDLL(None)
    process = libc.syscall(SYS_PIDFD_OPEN, pid, 0)
    with suppress(ProcessLookupError, FileNotFoundError):
        while maps := Path(f"/proc/{pid}/maps").read_text():
            pattern = rf"^(\w+)-(\w+) .* ({re.escape(str(cache))}/.*)$"
            for begin, end, path in re.findall(pattern, maps, re.MULTILINE):
                span = (ctypes.c_size_t * 2)(int(begin, 16), int(end, 16) - int(begin, 16))
                one = ctypes.c_size_t(1)
                libc.syscall(SYS_PROCESS_MADVISE, process, span, one, MADV_PAGEOUT, 0)
                with Path(path).open("rb") as file:  # pages that it has read ahead and not mapped
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            time.sleep(0.1)
    os.close(process)


def start(command: list[str], out: Path, evicted: Path | None = None) -> Figures:
    began = time.perf_counter()
    readings: list[Figures] = []
    with subprocess.Popen(
        [*command, "--out", out], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        threads = [threading.Thread(target=watch_memory, args=(run.pid, readings))]
        if evicted:
            threads.append(threading.Thread(target=evict, args=(run.pid, evicted)))
        for thread in threads:
            thread.start()
        line = ""
        for line in run.stderr or []:
            if line.startswith("network"):  # the last thing it says before the first update
                seconds, loaded = time.perf_counter() - began, len(readings)
        for thread in threads:
            thread.join()
        _, status, usage = os.wait4(run.pid, 0)
    if status != 0:
        raise SystemExit(line)
    return {
        "seconds": round(seconds, 2),
        "training_seconds": round(time.perf_counter() - began - seconds, 1),
        "private_mib": round(max(each["RssAnon"] for each in readings)),
        "usual_private_mib": round(statistics.median(x["RssAnon"] for x in readings[loaded:])),
        "reserved_mib": round(max(each["VmData"] for each in readings)),
        "mapped_mib": round(max(each["RssFile"] for each in readings)),
        "disk_read_mib": round(usage.ru_inblock * 512 / 2**20),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("dataset")
    parser.add_argument("--limit", type=int, metavar="MIB", help="run under `prlimit --data`")
    parser.add_argument(
        "--sizes", type=int, nargs="+", default=[], metavar="N", help="also train on N episodes"
    )
    parser.add_argument(
        "--evict",
        action="store_true",
        help="also train while the cache's pages are dropped ten times a second (needs root)",
    )
    options, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        cache = folder / "cache"
        command = ["prlimit", f"--data={options.limit << 20}"] if options.limit else []
        command += ["tops", "train", options.dataset, *others, "--steps", "400"]
        command += ["--cache", str(cache)]
        runs = {which: start(command, folder / which) for which in ("first", "second")}
        for count in options.sizes:
            subset = [*command, "--episodes", f":{count}"]
            runs[f"{count} episodes"] = start(subset, folder / str(count))
        if options.evict:
            runs["evicted"] = start(command, folder / "evicted", cache)
        policies = {
            (folder / which / "policy.safetensors").read_bytes()
            for which in runs.keys() & {"first", "second", "evicted"}
        }
        size = sum(path.stat().st_size for path in cache.glob("*/*"))
    summary = {"gigabytes": round(size / 1e9, 2), "same_policy": len(policies) == 1}
    print(json.dumps(runs | summary, indent=2))
    if options.evict and runs["evicted"]["mapped_mib"] > runs["second"]["mapped_mib"] / 2:
        raise SystemExit("the cache's pages were not dropped: --evict needs root, and a disk")
    sys.exit(
        runs["first"]["seconds"] > FIRST_SECONDS
        or runs["second"]["seconds"] > SECOND_SECONDS
        or max(run["private_mib"] for run in runs.values()) > PRIVATE_MIB
        or len(policies) > 1
    )


if __name__ == "__main__":
    main()
