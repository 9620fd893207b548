"""Images, tasks and a scripted model, for tests on real containers."""

import io
import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import threading
from contextlib import closing, contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from filelock import FileLock

from skillcull.sandboxes.backends.docker.connection import connect_to_engine

TEST_IMAGE = "skillcull-test:busybox"
SUITE_IMAGE = "busybox:1.35"
APT_USER = 42
_PASSWD = f"""\
root:x:0:0::/root:/bin/sh
_apt:x:{APT_USER}:65534::/:/bin/false
nobody:x:65534:65534::/tmp:/bin/sh
""".encode()

needs_docker = pytest.mark.skipif(
    not (os.environ.get("DOCKER_HOST") and shutil.which("busybox")),
    reason="needs busybox-static, and DOCKER_HOST set to an engine for tests: source .ci/docker",
)


@cache
def ensure_busybox_image(name=TEST_IMAGE):
    """Import the host's busybox as `name` unless the image exists, so no registry is needed."""
    return import_image(name, add_busybox)


def import_image(name, add_files):
    """Import the image `name` unless it exists. `add_files` receives an open tar file."""
    with (
        FileLock(Path(tempfile.gettempdir(), "skillcull-images.lock")),
        closing(connect_to_engine()) as api,
    ):
        if not api.images(name):
            with tempfile.NamedTemporaryFile() as file:
                with tarfile.open(file.name, "w", dereference=True) as tar:
                    add_files(tar)
                api.import_image_from_file(file.name, *name.split(":"))
    return name


def add_busybox(tar, excluded_programs=()):
    busybox = shutil.which("busybox")
    tar.add(busybox, "bin/busybox")
    programs = set(subprocess.check_output([busybox, "--list"], text=True).split())
    for name in programs - {"busybox", *excluded_programs}:
        add_tar_entry(tar, f"bin/{name}", type=tarfile.SYMTYPE, linkname="busybox")
    for directory, mode in {"tmp": 0o1777, "root": 0o700, "usr/local/bin": 0o755}.items():
        add_tar_entry(tar, directory, type=tarfile.DIRTYPE, mode=mode)
    add_tar_entry(tar, "etc/passwd", _PASSWD)


def add_busybox_and_bash(tar, linked_programs=()):
    """Add busybox, bash as `sh`, and the shared libraries that `linked_programs` need."""
    add_busybox(tar, excluded_programs=["sh"])
    add_tar_entry(tar, "bin/sh", type=tarfile.SYMTYPE, linkname="bash")
    linked = subprocess.check_output(["ldd", "/bin/bash", *linked_programs], text=True)
    for path in {"/bin/bash", *re.findall(r"(/\S+) \(", linked)}:
        tar.add(path)


def add_tar_entry(tar, path, content=b"", **fields):
    entry = tarfile.TarInfo(path)
    for name, value in (fields | {"size": len(content)}).items():
        setattr(entry, name, value)
    tar.addfile(entry, io.BytesIO(content))


def make_task(
    directory,
    instruction,
    test,
    solution=None,
    *,
    timeout_seconds=60,
    image=TEST_IMAGE,
    settings="",
):
    """Write a task. `test` is a shell condition run in /app. `settings` extends `[environment]`."""
    if image == TEST_IMAGE and not needs_docker.args[0]:
        ensure_busybox_image()
    files = {
        "instruction.md": instruction,
        "task.toml": (
            f"[agent]\ntimeout_sec = {timeout_seconds}\n"
            f'[environment]\ndocker_image = "{image}"\nworkdir = "/app"\n{settings}\n'
        ),
        "tests/test.sh": (
            f"#!/bin/sh\nif ( {test}\n); then reward=1; else reward=0; fi\n"
            "echo $reward > /logs/verifier/reward.txt\n"
        ),
    }
    if solution is not None:
        files["solution/solve.sh"] = f"#!/bin/sh\n{solution}\n"
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


def build_tool_call(tool, /, **arguments):
    """Build an assistant message with one tool call, for `serve_scripted_model`."""
    function = {"name": tool, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{os.urandom(4).hex()}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


@contextmanager
def serve_scripted_model(reply, headers=None):
    """Serve a scripted chat endpoint on loopback, and yield its URL.

    `reply(request)` returns the assistant message, its text, or a tuple of status, body and
    optional response headers. A message's `finish_reason` is moved to its choice. The headers of
    each request are appended to `headers`.
    """

    class CompletionHandler(BaseHTTPRequestHandler):
        def do_POST(self):
            if headers is not None:
                headers.append(self.headers)
            result = reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            response = result if isinstance(result, tuple) else (200, _build_completion(result))
            status, body, *response_headers = response
            with suppress(ConnectionError):  # The client may have timed out.
                self.send_response(status)
                self.send_header("Content-Length", str(len(body.encode())))
                for name, value in dict(*response_headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), CompletionHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def _build_completion(message):
    message = {"content": message} if isinstance(message, str) else dict(message)
    choice = {"finish_reason": message.pop("finish_reason", None)}
    choice["message"] = {"role": "assistant", **message}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return json.dumps({"choices": [choice], "usage": usage})
