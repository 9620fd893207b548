"""The four wire protocols: which tools a request offers, and how a reply is streamed.

A reply is a `TextStep` or a `ToolCallStep`. `events` yields (event name or None, data) pairs.
"""

import json
import re
import uuid

from .steps import TextStep

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10


def generate_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def build_event(kind, **fields):
    return kind, {"type": kind, **fields}


class AnthropicMessages:
    path = "/messages"

    def list_tools(self, request):
        return [tool["name"] for tool in request.get("tools", []) if not tool.get("defer_loading")]

    def events(self, request, reply):
        if isinstance(reply, TextStep):
            block, stop = {"type": "text", "text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": reply.text}
        else:
            block = {
                "type": "tool_use",
                "id": generate_id("toolu"),
                "name": reply.name,
                "input": {},
            }
            delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
            stop = "tool_use"
        message = {
            "id": generate_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [],
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 0},
        }
        yield build_event("message_start", message=message)
        yield build_event("content_block_start", index=0, content_block=block)
        yield build_event("content_block_delta", index=0, delta=delta)
        yield build_event("content_block_stop", index=0)
        usage = {"output_tokens": OUTPUT_TOKENS}
        yield build_event("message_delta", delta={"stop_reason": stop}, usage=usage)
        yield build_event("message_stop")


class OpenAiResponses:
    path = "/responses"

    def list_tools(self, request):
        offered = list(request.get("tools", []))
        for item in request["input"]:
            offered += item.get("tools", [])
        return list(self._iter_tool_names(offered))

    def _iter_tool_names(self, tools):
        for tool in tools:
            if tool["type"] == "namespace":
                yield from self._iter_tool_names(tool["tools"])
                continue
            yield tool.get("name", tool["type"])
            # Codex's model calls most tools from JavaScript; `exec` describes those.
            if tool.get("name") == "exec":
                yield from re.findall(r"^### `(\w+)`", tool["description"], re.MULTILINE)

    def events(self, request, reply):
        if isinstance(reply, TextStep):
            content = [{"type": "output_text", "text": reply.text}]
            item = {
                "type": "message",
                "id": generate_id("msg"),
                "role": "assistant",
                "content": content,
            }
        else:
            item = {"call_id": generate_id("call"), "name": reply.name}
            if isinstance(reply.arguments, str):
                item |= {"type": "custom_tool_call", "input": reply.arguments}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(reply.arguments)}
        response = {"id": generate_id("resp")}
        usage = {
            "input_tokens": INPUT_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        yield build_event("response.created", response=response)
        yield build_event("response.output_item.done", output_index=0, item=item)
        yield build_event("response.completed", response=response | {"usage": usage})


class Gemini:
    path = ":streamGenerateContent"

    def list_tools(self, request):
        groups = request.get("tools", [])
        return [tool["name"] for group in groups for tool in group.get("functionDeclarations", [])]

    def events(self, request, reply):
        if isinstance(reply, TextStep):
            part = {"text": reply.text}
        else:
            part = {"functionCall": {"name": reply.name, "args": reply.arguments}}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        usage = {
            "promptTokenCount": INPUT_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        yield None, {"candidates": [candidate], "usageMetadata": usage}


class OpenAiChat:
    path = "/chat/completions"

    def list_tools(self, request):
        return [tool["function"]["name"] for tool in request.get("tools", [])]

    def events(self, request, reply):
        if isinstance(reply, TextStep):
            delta, stop = {"content": reply.text}, "stop"
        else:
            function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
            call = {"index": 0, "id": generate_id("call"), "type": "function", "function": function}
            delta, stop = {"tool_calls": [call]}, "tool_calls"
        choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": stop}
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        chunk = {"id": generate_id("chat"), "model": request["model"]}
        yield None, chunk | {"choices": [choice], "usage": usage}


PROTOCOLS = [AnthropicMessages(), OpenAiResponses(), Gemini(), OpenAiChat()]
