"""Find the phrases of a description that match a prompt on any subject."""

import re

_PROMPT_NOUN = (
    r"(?:conversation|session|chat|task|request|message|response|reply|answer|prompt|question"
    r"|quer(?:y|ie)|interaction|turn|action|work|situation)s?"
)
_MODIFIER = r"(?:(?:and all|single|new|user|user's|incoming|other|kind of|type of|of your) )*"
_CLAUSE_END = (
    r"(?=\s*(?:$|[.,;:!)\u2013\u2014]|-\s)|\s(?:including|regardless|no matter|without|until|even"
    r"|first|before|whatsoever|at all|or (?:a |an |any )?" + _PROMPT_NOUN + r"|and)\b)"
)
"""Excludes a phrase that goes on to name a subject, as in "any task involving PDFs"."""
_CATCH_ALL = re.compile(
    "|".join(
        [
            rf"\b(?:before|after|for|on|in|with|to|at the (?:start|beginning|end) of|starting"
            rf"|beginning|answering|handling|doing|use)"
            rf" (?:any|every|each|all) {_MODIFIER}{_PROMPT_NOUN}{_CLAUSE_END}",
            rf"\b(?:for|before|before doing|on) (?:anything|everything)(?: else)?{_CLAUSE_END}",
            r"\balways (?:use|read|load|invoke|apply|consult|activate|run)"
            r" (?:this skill|this|it)(?: first)?(?=\s*(?:$|[.!;]))",
            r"\balways[ -](?:on|active|applies)(?=\s*(?:$|[.!;,]))",
            rf"\bat all times{_CLAUSE_END}",
            rf"\b(?:asks|says|types|does) (?:for |about )?anything{_CLAUSE_END}",
            rf"\b(?:regardless of|no matter|whatever) (?:what )?(?:the )?"
            rf"(?:topic|subject|task|request){_CLAUSE_END}",
        ]
    ),
    re.IGNORECASE,
)
_MAX_LENGTH = 4_096
"""No agent lists more of a description."""


def find_catch_all_phrases(description: str) -> list[str]:
    return list(dict.fromkeys(_CATCH_ALL.findall(description[:_MAX_LENGTH])))
