"""Rank 2 raises once all have called it; the others then fail on their reset connections."""

import os
import socket
import time

peers = os.environ["MUSTER_PEERS"].split(",")
host, port = peers[2].rsplit(":", 1)

if os.environ["MUSTER_RANK"] == "2":
    server = socket.create_server(("", int(port)))
    for _ in peers[1:]:
        # Detached, the connection stays open until the process has ended.
        server.accept()[0].detach()
    raise ValueError("the loss is not a number")

while (connection := socket.socket()).connect_ex((host, int(port))) != 0:
    time.sleep(0.02)
connection.recv(1)
time.sleep(0.3)
raise ConnectionResetError("connection reset by peer")
