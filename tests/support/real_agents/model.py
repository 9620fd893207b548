"""A model server that answers from a script and records what it was sent."""

import json
import threading
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from .protocols import PROTOCOLS, OpenAiChat
from .steps import ErrorStep, TextStep

# Every run has its own network namespace, so the port and the settings can be constant.
ADDRESS = ("127.0.0.1", 8321)
URL = f"http://{ADDRESS[0]}:{ADDRESS[1]}"

_TOOL_RESULT_TYPES = ("tool_result", "function_call_output", "custom_tool_call_output")


@dataclass
class ModelRequest:
    body: dict
    tools: list  # Empty for a judge's or a drafting prompt, and for side requests such as titles.
    headers: dict  # With lowercase names.

    @property
    def text(self):
        return join_strings(self.body)

    @property
    def tool_results(self):
        """The text of each tool result so far. Its length is the index of the next step."""
        return [
            join_strings(node)
            for node in _iter_nodes(self.body)
            if isinstance(node, dict)
            and (
                node.get("type") in _TOOL_RESULT_TYPES
                or node.get("role") == "tool"
                or "functionResponse" in node
            )
        ]

    def select_step(self, steps):
        """Return the step that follows this conversation's tool results, or a final reply."""
        index = len(self.tool_results)
        return steps[index] if self.tools and index < len(steps) else TextStep("done")


def join_strings(value):
    return "\n".join(node for node in _iter_nodes(value) if isinstance(node, str))


def _iter_nodes(value):
    yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_nodes(item)


class ReplyQueue:
    def __init__(self, replies):
        self.replies = deque(replies)

    def pop_reply(self, request):
        # Side requests (titles, routing) offer no tools, and must not consume a step.
        if not request.tools:
            return TextStep("A scripted conversation")
        return self.replies.popleft() if self.replies else TextStep("done")


class ScriptedModelServer(ThreadingHTTPServer):
    """Serves on `listener` while its context is open. `respond` is called from many threads."""

    def __init__(self, listener, respond):
        super().__init__(ADDRESS, ScriptedModelHandler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.respond, self.requests = listener, respond, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class ScriptedModelHandler(BaseHTTPRequestHandler):
    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # The client was stopped during the request.
            self.close_connection = True

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = urlsplit(self.path).path
        protocol = next((p for p in PROTOCOLS if path.endswith(p.path)), None)
        if protocol is None:
            self.send_error(404)
            return
        body = json.loads(content)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = ModelRequest(body, protocol.list_tools(body), headers)
        self.server.requests.append(request)
        reply = self.server.respond(request)
        if isinstance(reply, ErrorStep):
            self._send(reply.status, "application/json", json.dumps(reply.body), reply.headers)
        elif isinstance(protocol, OpenAiChat) and not body.get("stream"):
            ((_, completion),) = protocol.events(body, reply)
            completion["choices"][0]["message"] = completion["choices"][0].pop("delta")
            self._send(200, "application/json", json.dumps(completion), {})
        else:
            events = (
                (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"
                for name, data in protocol.events(body, reply)
            )
            self._send(200, "text/event-stream", "".join(events), {})

    def _send(self, status, content_type, text, headers):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass
