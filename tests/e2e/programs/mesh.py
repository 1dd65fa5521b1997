"""Listens on MUSTER_PORT, calls every task of the cluster, and prints who answered."""

import json
import os
import socket
import threading
import time
from pathlib import Path

cluster = json.loads(Path(os.environ["MUSTER_CLUSTER_FILE"]).read_text())
addresses = [address for role in cluster.values() for address in role]
identity = "{MUSTER_RUN} {MUSTER_ROLE}.{MUSTER_INDEX}".format(**os.environ)
server = socket.create_server(("", int(os.environ["MUSTER_PORT"])))


def answer():
    for _ in addresses:
        with server.accept()[0] as caller:
            caller.sendall(identity.encode())


def call(address):
    host, port = address.rsplit(":", 1)
    while True:
        try:
            with socket.create_connection((host, int(port))) as peer:
                return peer.makefile().read()
        except ConnectionRefusedError:
            time.sleep(0.02)


threading.Thread(target=answer).start()
print(json.dumps([call(address) for address in addresses]))
