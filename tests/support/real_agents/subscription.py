"""Make the scripted model an HTTPS proxy that answers as a subscription's own servers.

The clients' login URLs are fixed. The proxy forwards nothing, and every token is a dummy.
"""

# ruff: noqa: N802

import base64
import json
import ssl
import subprocess
import time
from urllib.parse import urlsplit

import zstandard

from . import model
from .protocols import AnthropicMessages, Gemini, OpenAiResponses, build_event

ACCOUNT_ID = "dummy-account"


def build_token(expiry_time):
    account = {"chatgpt_account_id": ACCOUNT_ID, "chatgpt_plan_type": "plus"}
    claims = json.dumps({"exp": expiry_time, "https://api.openai.com/auth": account})
    return f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.dummy"


OLD_TOKEN, NEW_TOKEN = build_token(1000), build_token(4_000_000_000)

_WORKSPACE = {
    "id": ACCOUNT_ID,
    "workspace_backend_origin": "https://chatgpt.com",
    "account_routing_override": "NO_CONSTRAINT",
}
_FIXED_RESPONSES = {
    "/accounts/check": {"accounts": [_WORKSPACE], "account_ordering": [ACCOUNT_ID]},
    ":loadCodeAssist": {"currentTier": {"id": "free-tier"}, "cloudaicompanionProject": "dummy"},
    "/tokeninfo": {"expires_in": 999, "scope": "dummy"},
    "/userinfo": {"email": "user@example.invalid"},
    ":retrieveUserQuota": {},
    ":listExperiments": {},
}


def install_subscription_proxy(monkeypatch, directory):
    """Return the variables that send a client to the proxy. Refreshes are recorded as requests."""
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    hosts = "DNS:*.googleapis.com,DNS:auth.openai.com,DNS:chatgpt.com,DNS:platform.claude.com"
    for arguments in (
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key "
        f"-addext basicConstraints=CA:FALSE -addext subjectAltName={hosts}",
    ):
        command = f"openssl {options} {arguments}".split()
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(directory / "server.pem", directory / "server.key")
    monkeypatch.setattr(SubscriptionHandler, "tls_context", context)
    monkeypatch.setattr(model, "ScriptedModelHandler", SubscriptionHandler)
    authority = str(directory / "ca.pem")
    return {"HTTPS_PROXY": model.URL, "NODE_EXTRA_CA_CERTS": authority, "SSL_CERT_FILE": authority}


class SubscriptionHandler(model.ScriptedModelHandler):
    protocol_version = "HTTP/1.1"
    tls_context = None

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        with self.tls_context.wrap_socket(self.connection, server_side=True) as connection:
            type(self)(connection, self.client_address, self.server)

    def do_GET(self):
        path = urlsplit(self.path).path
        body = next((it for suffix, it in _FIXED_RESPONSES.items() if path.endswith(suffix)), None)
        # Status 426 makes Codex use HTTP instead of a WebSocket.
        status = 426 if "Upgrade" in self.headers else 404 if body is None else 200
        self._send_body(status, "application/json", json.dumps(body))

    def do_POST(self):
        if urlsplit(self.path).path.endswith(AnthropicMessages.path):
            self.close_connection = True
            super().do_POST()
            return
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "zstd":
            content = zstandard.ZstdDecompressor().decompressobj().decompress(content)
        path = urlsplit(self.path).path
        if path.endswith("/token"):
            self.server.requests.append(model.ModelRequest({"form": content.decode()}, [], {}))
            time.sleep(0.5)  # Long enough for a concurrent client to send the same token.
            tokens = dict.fromkeys(["access_token", "id_token", "refresh_token"], NEW_TOKEN)
            tokens |= {"expires_in": 9999, "scope": "user:inference user:profile"}
            self._send_body(200, "application/json", json.dumps(tokens))
        elif path.endswith((Gemini.path, OpenAiResponses.path)):
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = model.ModelRequest(json.loads(content), [], headers)
            self.server.requests.append(request)
            events = _list_events(path, request.body, self.server.respond(request))
            stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
            self._send_body(200, "text/event-stream", stream)
        else:
            self.do_GET()

    def _send_body(self, status, content_type, text):
        self._send(status, content_type, text, {"Content-Length": len(text), "Connection": "close"})


def _list_events(path, body, reply):
    if path.endswith(Gemini.path):
        return [{"response": event} for _, event in Gemini().events(body, reply)]
    created, done, completed = (event for _, event in OpenAiResponses().events(body, reply))
    created["response"] |= {"created_at": 1, "model": "scripted"}
    _, added = build_event("response.output_item.added", output_index=0, item=done["item"])
    _, delta = build_event(
        "response.output_text.delta", item_id=done["item"]["id"], delta=reply.text
    )
    return [created, added, delta, done, completed]
