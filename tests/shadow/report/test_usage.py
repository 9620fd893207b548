from testutils import write_jsonl, write_skill


def test_usage_is_reported_without_outcomes(cli, user_home, tmp_path):
    root = user_home / ".claude/skills"
    write_skill(root, "pdf", "Merge, split and rotate PDF files.")
    write_skill(root, "pdf-tools", "Merge, split, rotate and sign PDF files.")
    write_skill(root, "mail", "Sort unread mail into folders.")
    offers = [{"skill": name, "offered": True} for name in ("pdf", "mail")]
    episodes = [
        {"id": "1", "task": "Merge these PDF files", "offers": offers, "reads": ["pdf"]},
        {"id": "2", "task": "Sort my unread mail, please"},
        {"id": "4", "task": "Sort the unread mail into folders"},
        {"id": "3", "task": "What sort of day is it?"},
    ]
    cli("import", write_jsonl(tmp_path / "log.jsonl", episodes))
    usage = cli("report", "--json").json["usage"]
    assert (usage["listed_never_read"], usage["never_listed"]) == (["mail"], ["pdf-tools"])
    assert usage["relevant_not_read"] == {"mail": 2}
    assert [pair[:2] for pair in usage["overlaps"]] == [["pdf", "pdf-tools"]]
    assert 20 < usage["listing_tokens"]["claude-code"] < 50
