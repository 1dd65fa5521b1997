"""Like a trainer with a data loader: saving needs a worker process that SIGTERM would kill."""

import signal
import subprocess
import time

signals = []
signal.signal(signal.SIGTERM, lambda *_: signals.append(1))
worker = subprocess.Popen(["sh", "hold", "never"])
print("training", flush=True)
while not signals:
    time.sleep(0.02)
time.sleep(0.5)
print("saved" if worker.poll() is None else "the worker died", flush=True)
