#!/usr/bin/python3
"""stopwatch REPEATS COMMAND...: prints the seconds of each run, after one that warms the caches.

It runs inside a test host, so that entering the host is not part of what is timed.
"""

import subprocess
import sys
import time


def seconds(argv: list[str]) -> float:
    start = time.perf_counter()
    result = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True)
    elapsed = time.perf_counter() - start
    if result.returncode != 0:
        sys.exit(f"{argv} exited with {result.returncode}: {result.stderr.decode()}")
    return elapsed


if __name__ == "__main__":
    repeats, *command = sys.argv[1:]
    seconds(command)
    for _ in range(int(repeats)):
        print(seconds(command))
