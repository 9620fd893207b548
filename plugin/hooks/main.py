"""`skillcull-hook HARNESS [VARIABLE=VALUE]...`: handle one event from stdin, and always exit 0."""

import gc
import json
import os
import sys
import time
from typing import NoReturn

from skillcull.core.config.home import Home
from skillcull.plugin.common.error_log import log_errors
from skillcull.plugin.common.hook_event import HookEvent, HookPayload
from skillcull.plugin.harnesses import registry
from skillcull.plugin.hooks import handlers

MAX_PAYLOAD_BYTES = 64 * 2**20


def main() -> NoReturn:
    try:
        start_ns = time.time_ns()
        gc.disable()  # the process is too short-lived to need collection
        harness, *variables = sys.argv[1:]
        os.environ.update(variable.partition("=")[::2] for variable in variables)
        home = Home.locate()
        with log_errors(home, f"{harness} hook"):
            payload = json.loads(sys.stdin.buffer.read(MAX_PAYLOAD_BYTES))
            _process_payload(
                home, _detect_harness(payload) if harness == "auto" else harness, payload, start_ns
            )
    finally:
        os._exit(0)  # also skips the interpreter's slow shutdown


def _process_payload(home: Home, harness: str, payload: HookPayload, start_ns: int) -> None:
    event = registry.load_hooks_adapter(harness).parse_event(payload)
    if event and (context := _handle_or_retry(home, harness, event, start_ns)):
        output = {"hookEventName": payload["hook_event_name"], "additionalContext": context}
        print(json.dumps({"hookSpecificOutput": output}), flush=True)


def _handle_or_retry(home: Home, harness: str, event: HookEvent, start_ns: int) -> str | None:
    try:
        return handlers.handle_event(home, harness, event, start_ns)
    except OSError as error:
        from functools import partial

        from skillcull.plugin.hooks.retry import is_disk_full, retry_when_writable
        from skillcull.plugin.hooks.subprocesses import run_detached

        if is_disk_full(error) and event.kind != "call":  # a late call note is useless
            retry = partial(handlers.handle_event, home, harness, event, start_ns, is_retry=True)
            run_detached(partial(retry_when_writable, home, retry, event.kind == "prompt"))
        raise


def _detect_harness(payload: HookPayload) -> str:
    """Distinguish Claude Code from Codex, which install the same marketplace plugin."""
    return "codex" if "turn_id" in payload else "claude-code"
