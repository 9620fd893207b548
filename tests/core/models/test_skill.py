"""The stored form of `Skill`, which indexes and rewrite records hold."""

import json

from skillcull.core.models.skill import Skill, SkillLocation

RECORD = {
    **dict.fromkeys(("name", "declared_name", "description", "version"), "a"),
    "folder": "/a",
    "origin": "/a",
    "entry": "SKILL.md",
    "files": {},
    "frontmatter": {},
    "model_invocable": True,
    "places": [["/a", "kit", ["codex"]]],
    "encoding": None,
}


def test_skill_json_without_plugin_fields_loads():
    skill = Skill.from_json(json.dumps(RECORD))
    assert (skill.directory, skill.locations) == ("/a", [SkillLocation("/a", "kit", ["codex"])])


def test_serialization_preserves_the_stored_keys_and_their_order():
    places = [["/a", "kit", ["codex"], "/", "kit@shop", None]]
    text = json.dumps(RECORD | {"places": places, "body_signature": ""})
    assert Skill.from_json(text).to_json() == text
