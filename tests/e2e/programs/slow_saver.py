"""A trainer whose SIGTERM handler needs a while to save."""

import signal
import subprocess
import time

signals = []
signal.signal(signal.SIGTERM, lambda *_: signals.append(1))
print("training", flush=True)
subprocess.run(["sh", "mark", "training"], check=False)
while not signals:
    time.sleep(0.02)
time.sleep(1)
print(f"saved after {len(signals)} SIGTERM", flush=True)
