"""Finds free ports on loopback."""

import random
import socket

HOST = "127.0.0.1"
# Below the ephemeral range, where an outgoing connection could take the port of a broker that is restarting.
_RANGE = range(20_000, 32_000)


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as the broker does
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def free_port() -> int:
    # Parallel tests that seed the global generator would all choose the same port.
    while not is_free(port := random.SystemRandom().choice(_RANGE)):
        pass
    return port
