"""Run a command through `relay_server`, and exit with its code: relay_client.py SOCKET ARGUMENT...

This script starts once for each command, under `python -IS`. Importing `socket` or `contextlib`
would double its run time.
"""

import _socket
import marshal
import os
import sys

CANNOT_EXECUTE = 126
_MAX_DESCRIPTORS = 16


def forward_command(socket_path: str, arguments: list[str]) -> int:
    descriptors = [number for number in range(_MAX_DESCRIPTORS) if _is_inherited(number)]
    rights = b"".join(number.to_bytes(4, sys.byteorder) for number in descriptors)
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect(socket_path)
        connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
        request = (list(map(os.fsencode, arguments)), dict(os.environb), os.getcwdb(), descriptors)
        connection.sendall(marshal.dumps(request))
        return connection.recv(1)[0]
    except (OSError, IndexError):
        print("The command sandbox is not running.", file=sys.stderr)
        return CANNOT_EXECUTE


def _is_inherited(descriptor: int) -> bool:
    try:
        return os.get_inheritable(descriptor)
    except OSError:
        return False


if __name__ == "__main__":
    os._exit(forward_command(sys.argv[1], sys.argv[2:]))
