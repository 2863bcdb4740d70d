"""Times the first and the second load of a dataset with cameras, and watches private memory.

    python bench/cache.py DATASET [--side 96] [--threads 2]

It runs `dump_demos`, which a build with -DTOPS_TESTS=ON makes, and removes the cache afterwards.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path


def private_mib(process: subprocess.Popen[bytes]) -> float:
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def measure(command: list[str]) -> dict[str, float]:
    before, peak = os.times(), 0.0
    began = time.perf_counter()
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            peak = max(peak, private_mib(process))
            time.sleep(0.005)
    if process.returncode != 0:
        raise SystemExit(process.returncode)
    seconds, after = time.perf_counter() - began, os.times()
    cpu = after.children_user + after.children_system
    cpu -= before.children_user + before.children_system
    return {"seconds": round(seconds, 3), "cpu_seconds": round(cpu, 2), "private_mib": round(peak)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--side", default="96")
    parser.add_argument("--threads", default="2")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        command = ["dump_demos", f"{folder}/demos", options.dataset, "--cache", folder]
        command += ["--side", options.side, "--threads", options.threads]
        first, second = measure(command), measure(command)
        size = sum(path.stat().st_size for path in Path(folder).glob("*/*"))
    print(json.dumps({"first": first, "second": second, "gigabytes": round(size / 1e9, 2)}))


if __name__ == "__main__":
    main()
