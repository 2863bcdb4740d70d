"""Times the first and the second start of `tops train` on a dataset with cameras.

Each start trains briefly while its private memory is watched. The cache is made in a temporary
folder. Other arguments go to `tops train`. Exits with 1 if a target is missed.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

# For LIBERO-Goal on two cores.
FIRST_SECONDS, SECOND_SECONDS, PRIVATE_MIB = 60, 1, 1024


def watch_memory(process: subprocess.Popen[str], readings: list[float]) -> None:
    with Path(f"/proc/{process.pid}/status").open() as status:
        while found := re.search(r"RssAnon:\s*(\d+)", status.read()):  # until it has ended
            readings.append(int(found[1]) / 1024)
            time.sleep(0.01)
            status.seek(0)


def start(command: list[str]) -> dict[str, float]:
    began, readings = time.perf_counter(), [0.0]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        watcher = threading.Thread(target=watch_memory, args=(run, readings))
        watcher.start()
        line = ""
        for line in run.stderr or []:
            if line.startswith("network"):  # the last thing it says before the first update
                seconds = time.perf_counter() - began
        watcher.join()
    if run.returncode != 0:
        raise SystemExit(line)
    return {"seconds": round(seconds, 2), "private_mib": round(max(readings))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    options, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        command = ["tops", "train", options.dataset, *others, "--steps", "200"]
        command += ["--cache", f"{folder}/cache", "--out"]
        first, second = start([*command, f"{folder}/1"]), start([*command, f"{folder}/2"])
        size = sum(path.stat().st_size for path in Path(folder).glob("cache/*/*"))
    print(json.dumps({"first": first, "second": second, "gigabytes": round(size / 1e9, 2)}))
    private = max(first["private_mib"], second["private_mib"])
    sys.exit(
        first["seconds"] > FIRST_SECONDS
        or second["seconds"] > SECOND_SECONDS
        or private > PRIVATE_MIB
    )


if __name__ == "__main__":
    main()
