import json

import testutils


def test_common_mistakes_become_skills(cli, tmp_path, library, skills):
    mistake = {
        "mistake_id": "err_001",
        "description": "Repeating one query.",
        "why_it_happens": "There is no fallback.",
        "how_to_avoid": "Rephrase it.",
    }
    bank = {"common_mistakes": [mistake, {"description": "Guessing."}], "metadata": {}, "tips": []}
    result = cli("import", testutils.write_file(tmp_path / "bank.json", json.dumps(bank)))
    assert "Imported 2 skills" in result.out
    assert "sections that were not imported: tips." in result.err
    assert library.refresh().list_names() == ["avoid-guessing", "avoid-repeating-one-query"]
    text = library.read_skill_text(library.get("err_001"))
    assert all(value in text for value in mistake.values())
