"""Run a program beside a scripted model, in a network namespace that holds only loopback.

The model's server runs in the test process, on a socket that was opened inside the namespace.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from .model import ADDRESS, ReplyQueue, ScriptedModelServer, join_strings

# Enables loopback (SIOCSIFFLAGS, IFF_UP), and sends the listening socket to the test process.
_NAMESPACE_SETUP = f"""
import fcntl, os, signal, socket, struct, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell ignores it in a background job.
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
with socket.socket(fileno=int(sys.argv[1])) as channel:
    listener = socket.create_server({ADDRESS!r})
    socket.send_fds(channel, [b"."], [listener.fileno()])
os.execvp(sys.argv[2], sys.argv[2:])
"""


@dataclass
class RealAgentRun:
    returncode: int
    stdout: str
    stderr: str
    model_requests: list  # Every `ModelRequest` in order, including those that offer no tools.
    unused: list  # Replies that the client never requested.
    session_id: str | None = None

    @property
    def tools(self):
        """The names shown to the model. Deferred tools are not among them."""
        return {tool for request in self.model_requests for tool in request.tools}

    @property
    def requests(self):
        """Request bodies in order, without side requests."""
        return [request.body for request in self.model_requests if request.tools]

    @property
    def seen(self):
        """All the text that was sent to the model, unescaped."""
        return join_strings(self.requests)


def run_isolated(command, *, cwd, env, replies=(), respond=None, stdin="", timeout=120):
    """Run `command`. The model answers with `respond(request)`, or else with `replies` in order."""
    queue = ReplyQueue(replies)
    # Files, not pipes: a hook's background process may hold them long after the client exits.
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        options = {"cwd": cwd, "env": env, "stdout": stdout, "stderr": stderr}
        with start_isolated(command, respond or queue.pop_reply, **options) as (process, model):
            try:
                process.communicate(stdin.encode(), timeout)
            except subprocess.TimeoutExpired:
                stderr.write(f"\nKilled after {timeout} seconds.")
        stdout.seek(0)
        stderr.seek(0)
        return RealAgentRun(
            process.returncode, stdout.read(), stderr.read(), model.requests, list(queue.replies)
        )


@contextmanager
def start_isolated(command, respond, **popen_options):
    """Yield the process of `command` and its model. On exit, kill it if it is still running."""
    unshare = ["/usr/bin/unshare", "-n"]
    if os.geteuid() != 0:
        # Root is needed only to enable loopback. Codex keeps a directory per user id in /tmp,
        # and its sandbox fails if the real root owns that one.
        unshare = ["/usr/bin/unshare", "-rn"]
        command = ["unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}", *command]
    receiver, sender = socket.socketpair()
    with sender:
        setup = [sys.executable, "-ISc", _NAMESPACE_SETUP, str(sender.fileno())]
        process = subprocess.Popen(
            [*unshare, *setup, *map(str, command)],
            stdin=subprocess.PIPE,
            pass_fds=[sender.fileno()],
            start_new_session=True,
            **popen_options,
        )
    with process, receiver:
        (descriptor,) = socket.recv_fds(receiver, 1, 1)[1]
        with ScriptedModelServer(socket.socket(fileno=descriptor), respond) as model:
            try:
                yield process, model
            finally:
                if process.poll() is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
