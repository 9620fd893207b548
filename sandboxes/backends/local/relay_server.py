"""Run commands inside the command sandbox, on behalf of processes outside it.

An agent's client needs the network and the login, and its commands must have neither. Nested
sandboxes fail on macOS and under AppArmor, so the two sandboxes are siblings: the client's shell
sends its arguments, environment and file descriptors to this server in the other one.

This file runs as a script under `python -IS`, so it imports only the standard library.
"""

import fcntl
import marshal
import os
import select
import signal
import socket
import sys
from contextlib import suppress

_CANNOT_EXECUTE = 126
_MAX_DESCRIPTORS = 16


def serve_commands(listener: socket.socket) -> None:
    """Run commands until stdin is closed, then kill them. A disconnect kills that command."""
    wakeup_reader, wakeup_writer = socket.socketpair()
    wakeup_writer.setblocking(False)
    signal.set_wakeup_fd(wakeup_writer.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    listener.set_inheritable(False)
    running: dict[socket.socket, int] = {}
    process_groups: set[int] = set()
    while True:
        ready = select.select([sys.stdin, listener, wakeup_reader, *running], [], [])[0]
        if sys.stdin in ready:
            break
        for connection in running.keys() & ready:
            _signal_group(running.pop(connection), signal.SIGKILL)
            connection.close()
        if listener in ready:
            with suppress(OSError, EOFError, ValueError):
                connection = listener.accept()[0]
                running[connection] = _start_command(connection)
                process_groups.add(running[connection])
        if wakeup_reader in ready:
            wakeup_reader.recv(4096)
            _report_exit_codes(running)
            process_groups = {
                group
                for group in process_groups
                if group in running.values() or _signal_group(group, 0)
            }
    for group in process_groups:
        _signal_group(group, signal.SIGKILL)


def _start_command(connection: socket.socket) -> int:
    received = socket.recv_fds(connection, 1, _MAX_DESCRIPTORS)[1]
    try:
        with connection.makefile("rb") as stream:
            arguments, variables, directory, numbers = marshal.load(stream)
        if process_id := os.fork():
            return process_id
        try:
            os.setsid()
            for signal_number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them.
                signal.signal(signal_number, signal.SIG_DFL)
            copies = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, _MAX_DESCRIPTORS) for fd in received]
            for descriptor in received:
                os.close(descriptor)
            for copy, number in zip(copies, numbers, strict=True):
                os.dup2(copy, number)
            os.chdir(directory)
            os.execvpe(arguments[0], arguments, variables)
        except OSError as error:
            os.write(2, f"Cannot run the command: {error}\n".encode())
        finally:
            os._exit(_CANNOT_EXECUTE)
    finally:
        for descriptor in received:
            os.close(descriptor)


def _report_exit_codes(running: dict[socket.socket, int]) -> None:
    with suppress(ChildProcessError):
        while (status := os.waitpid(-1, os.WNOHANG))[0]:
            exit_code = os.waitstatus_to_exitcode(status[1])
            for connection in [key for key, value in running.items() if value == status[0]]:
                del running[connection]
                with connection, suppress(OSError):
                    connection.send(bytes([exit_code if exit_code >= 0 else 128 - exit_code]))


def _signal_group(group: int, signal_number: int) -> bool:
    try:
        os.killpg(group, signal_number)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    serve_commands(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)
