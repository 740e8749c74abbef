"""Runs two workers, has the second killed, runs both again, and prints what each printed.

Their servers listen on every interface, so this refuses to start unless only loopback exists.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

SET_INTERFACE_FLAGS, UP = 0x8914, 1

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    sys.exit("Run this in a network namespace of its own: unshare --map-root-user --net ...")
with socket.socket() as control:
    fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", UP))


def start(index, port, *arguments):
    cluster = {"worker": [f"127.0.0.1:{port}", f"127.0.0.1:{port + 1}"]}
    config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
    variables = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    command = [sys.executable, Path(__file__).with_name("worker.py"), sys.argv[1], *arguments]
    return subprocess.Popen(command, env={**variables, "TF_CONFIG": config}, stdout=subprocess.PIPE)


def outcome(workers, survivors):
    try:
        for worker in survivors:
            worker.wait(900)
    finally:
        for worker in workers:  # As a scheduler would, once one has died.
            worker.kill()
    return [[json.loads(line) for line in worker.stdout] for worker in workers]


broken = [start(0, 20000), start(1, 20000, "8")]
before = outcome(broken, broken[1:])
restarted = [start(index, 20002) for index in (0, 1)]
print(json.dumps({"before": before, "after": outcome(restarted, restarted)}))
