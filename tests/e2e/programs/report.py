"""Prints, as one line of JSON, all that a task can know about how it was started."""

import json
import os
import socket
import sys
from pathlib import Path

report = {
    "argv": sys.argv[1:],
    "env": dict(os.environ),
    "cwd": os.getcwd(),
    "host": socket.gethostname(),
    "uid": os.getuid(),
}
if "MUSTER_CLUSTER_FILE" in os.environ:
    report["cluster"] = json.loads(Path(os.environ["MUSTER_CLUSTER_FILE"]).read_text())
print(json.dumps(report))
