"""Reply to a judge's prompt as a scripted model."""

import json
import re
from collections.abc import Callable


def parse_judge_prompt(prompt: str) -> tuple[str, list[tuple[str, str]]] | None:
    """Return the nonce, and each section's title and text. None if it is another prompt."""
    if not (match := re.search(r"`BEGIN <title> (\w+)`", prompt)):
        return None
    nonce = match[1]
    return nonce, re.findall(rf"(?ms)^BEGIN ([A-Z\d ]+) {nonce}\n(.*?)\nEND {nonce}$", prompt)


def answer_judge_prompt(prompt: str, decide: Callable[[str, str], bool]) -> str | None:
    """Grade each assertion with `decide(assertion, work)`. None if it is another prompt.

    `work` is the agent's actions, output files and final message.
    """
    if not (parsed := parse_judge_prompt(prompt)):
        return None
    nonce, sections = parsed
    work = "\n".join(
        text for title, text in sections if title in ("ACTIONS", "OUTPUT FILE", "FINAL MESSAGE")
    )
    assertions = [text for title, text in sections if title.startswith("ASSERTION")]
    grades = [
        {"id": number, "reason": "Scripted.", "passed": decide(assertion, work)}
        for number, assertion in enumerate(assertions, start=1)
    ]
    return json.dumps({"nonce": nonce, "grades": grades})
