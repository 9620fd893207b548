"""Builders of the transcripts that the harnesses write."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from testutils import write_file, write_jsonl

START_TIME = datetime(2027, 1, 2, tzinfo=UTC)


def get_timestamp(second):
    return START_TIME + timedelta(seconds=second)


class ClaudeTranscriptBuilder:
    """A Claude Code transcript whose rows are one second apart."""

    def __init__(self, session="s1", second=0, **common):
        self.rows = []
        self.second = second
        self.common = {"sessionId": session, "cwd": "/app", "gitBranch": "main", **common}

    def add_row(self, kind, **fields):
        self.second += 1
        stamp = {"timestamp": get_timestamp(self.second).isoformat(), "uuid": f"u{self.second}"}
        self.rows.append({"type": kind, **stamp, **self.common, **fields})
        return self

    def add_user_message(self, content, key=None, **fields):
        return self.add_row("user", message={"content": content}, promptId=key, **fields)

    def add_reply(self, *content, id_=None):
        usage = {"input_tokens": 10, "cache_read_input_tokens": 80, "output_tokens": 10}
        message = {"id": id_ or f"m{self.second}", "model": "m", "usage": usage}
        return self.add_row("assistant", message=message | {"content": content})

    def add_tool_call(self, tool, output="", failed=False, call=None, **arguments):
        call = call or f"t{self.second}"
        self.add_reply({"type": "tool_use", "id": call, "name": tool, "input": arguments})
        result = {"type": "tool_result", "tool_use_id": call, "content": output}
        return self.add_user_message([result | {"is_error": failed}])

    def add_bash_call(self, command, output="", **fields):
        return self.add_tool_call("Bash", output, command=command, **fields)

    def add_edit_call(self, path="/app/a.py"):
        return self.add_tool_call("Edit", file_path=path)

    def add_skill_listing(self, *names):
        return self.add_row("attachment", attachment={"type": "skill_listing", "names": names})

    def save(self, name="s1.jsonl"):
        return write_jsonl(Path(name).absolute(), self.rows)

    def save_as_stream(self):
        init = {"type": "system", "subtype": "init", "cwd": "/app", "skills": ["alpha"]}
        result = {"type": "result", "usage": {"output_tokens": 7}}
        rows = [
            {key: value for key, value in row.items() if key != "sessionId"} | {"session_id": "s1"}
            for row in [init, *(row for row in self.rows if not row.get("promptId")), result]
        ]
        return write_jsonl(Path("stream.jsonl").absolute(), rows)

    def load_skill(self, name, directory):
        self.add_tool_call("Skill", f"Launching skill: {name}", skill=name)
        return self.add_skill_body(directory)

    def add_skill_body(self, directory, key=None, **fields):
        return self.add_user_message(
            f"Base directory for this skill: {directory}\n\nSteps", key, isMeta=True, **fields
        )

    def fork(self, session, key=None):
        """Copy the rows as `--fork-session` does. `key` overwrites each copied `promptId`."""
        fork = ClaudeTranscriptBuilder(session, self.second + 100)
        fork.common = self.common | {"sessionId": session}
        for row in self.rows:
            new_key = {"promptId": key} if key and row["type"] == "user" else {}
            fork.rows.append(row | {"sessionId": session} | new_key)
        return fork


class CodexRolloutBuilder:
    """A Codex rollout in the legacy format, with 100 tokens for each turn."""

    def __init__(self, thread, second=0, **meta):
        self.thread, self.second, self.rows, self.token_count = thread, second, [], 0
        self.add_row("session_meta", id=thread, cwd="/app", **meta)

    def add_row(self, row_type, **payload):
        self.second += 1
        row = {"timestamp": get_timestamp(self.second).isoformat(), "ordinal": len(self.rows)}
        self.rows.append(row | {"type": row_type, "payload": payload})
        return self

    def add_turn(self, turn_id, prompt, skill_directory=None):
        if turn_id:
            self.add_row("event_msg", type="task_started", turn_id=turn_id)
        self.add_row("event_msg", type="user_message", message=prompt)
        if skill_directory:
            name, path = Path(skill_directory).name, f"{skill_directory}/SKILL.md"
            body = f"<skill>\n<name>{name}</name>\n<path>{path}</path>\nSteps</skill>"
            self.add_row("response_item", type="message", role="user", content=[{"text": body}])
        self.token_count += 100
        totals = {"total_token_usage": self.token_count, "last_token_usage": 100}
        info = {name: {"total_tokens": tokens} for name, tokens in totals.items()}
        return self.add_row("event_msg", type="token_count", info=info)

    def fork(self, thread, **meta):
        """Replay the rows with the fork's timestamp."""
        fork = CodexRolloutBuilder(thread, self.second + 100, forked_from_id=self.thread, **meta)
        fork.rows += [row | {"timestamp": fork.rows[0]["timestamp"]} for row in self.rows]
        fork.token_count = self.token_count
        return fork

    def save(self, directory="codex/sessions/2027/01/02"):
        return write_jsonl(Path(directory, f"rollout-{self.thread}.jsonl").absolute(), self.rows)


class GeminiChatBuilder:
    def __init__(self, session, second=0, **header):
        self.session, self.second = session, second
        start = {
            "sessionId": session,
            "projectHash": "h",
            "startTime": get_timestamp(second).isoformat(),
        }
        self.rows = [start | header]

    def add_message(self, message_type, **fields):
        self.second += 1
        ids = {
            "id": f"{self.session}-{self.second}",
            "timestamp": get_timestamp(self.second).isoformat(),
        }
        self.rows.append(ids | {"type": message_type} | fields)
        return self

    def add_turn(self, turn_id, prompt, skill_directory=None):
        self.add_message("user", content=[{"text": prompt}])
        calls = []
        if skill_directory:
            call = {"name": "activate_skill", "args": {"name": Path(skill_directory).name}}
            display = f"Activated. Resources loaded from `{skill_directory}`:"
            calls.append(call | {"status": "success", "resultDisplay": display})
        return self.add_message("gemini", tokens={"total": 100}, toolCalls=calls)

    def fork(self, session):
        """Copy the messages as `--session-file` does."""
        fork = GeminiChatBuilder(session, self.second + 100)
        fork.rows += [{"id": "import-1", "type": "info"}, *self.rows[1:]]
        return fork

    def save(self, directory="chats"):
        name = self.session if "kind" in self.rows[0] else f"session-{self.session}"
        return write_jsonl(Path(directory, f"{name}.jsonl").absolute(), self.rows)


class OpenCodeExportBuilder:
    def __init__(self, session, second=0, **info):
        self.session, self.second, self.messages = f"ses_{session}", second, []
        self.info = {"id": self.session, "directory": "/app", "time": self._get_time(), **info}

    def _get_time(self):
        return {"created": int(get_timestamp(self.second).timestamp() * 1000)}

    def add_message(self, role, parts, **info):
        self.second += 1
        self.messages.append(({"role": role, "time": self._get_time(), **info}, parts))
        return self

    def add_turn(self, turn_id, prompt, skill_directory=None):
        self.add_message("user", [{"type": "text", "text": prompt}])
        parts = []
        if skill_directory:
            state = {"status": "completed", "input": {"name": Path(skill_directory).name}}
            state["metadata"] = {"dir": str(skill_directory)}
            parts.append({"type": "tool", "tool": "skill", "callID": turn_id, "state": state})
        return self.add_message("assistant", parts, tokens={"total": 100})

    def fork(self, session):
        fork = OpenCodeExportBuilder(session, self.second + 100)
        fork.messages = list(self.messages)
        return fork

    def save(self):
        messages = [
            {"info": {"id": f"msg_{self.session}_{index}", **info}, "parts": parts}
            for index, (info, parts) in enumerate(self.messages)
        ]
        export = json.dumps({"info": self.info, "messages": messages}, indent=2)
        return write_file(Path(f"{self.session}.json").absolute(), export)


class ClaudeTurnBuilder:
    """Adapt `ClaudeTranscriptBuilder` to the interface of the other builders."""

    def __init__(self, session, chat=None):
        self.session, self.chat = session, chat or ClaudeTranscriptBuilder(session)

    def add_turn(self, turn_id, prompt, skill_directory=None):
        self.chat.add_user_message(prompt, turn_id)
        if skill_directory:
            self.chat.load_skill(Path(skill_directory).name, skill_directory)
        else:
            self.chat.add_reply()
        return self

    def fork(self, session):
        """The fork's first turn must have the id `{session}1`."""
        return ClaudeTurnBuilder(session, self.chat.fork(session, f"{session}1"))

    def save(self):
        return self.chat.save(f"{self.session}.jsonl")


BUILDERS = (ClaudeTurnBuilder, CodexRolloutBuilder, GeminiChatBuilder, OpenCodeExportBuilder)
