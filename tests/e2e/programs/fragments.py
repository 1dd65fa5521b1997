"""Writes 50 lines a few bytes at a time, to stdout and stderr in turn, splitting characters."""

import os
import time

for number in range(50):
    line = f"rank {os.environ['MUSTER_RANK']} frame {number} é→🔥\n".encode()
    for start in range(0, len(line), 3):
        os.write(1 + number % 2, line[start : start + 3])
        time.sleep(0.0005)
