import json
import time
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from secret_forms import CONTEXT_TEMPLATES, generate_samples, generate_tokens, generate_value

from skillcull.core.redaction.redactor import (
    MASK,
    may_be_same_text,
    redact,
    redact_label,
    redact_structure,
)

VALUE = generate_value(Random(0), 32)
TOKEN = f"ghp_{VALUE}"


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("wrapper", ["{}", "Fix this:\n```\n{}\n```\nThanks"])
def test_every_form_is_redacted_idempotently(seed, wrapper):
    samples = [(redact(wrapper.format(text)), v) for text, v in generate_samples(Random(seed))]
    assert [text for text, value in samples if value in text] == []
    assert [text for text, _ in samples if redact(text) != text] == []
    assert all(text.endswith(wrapper.partition("{}")[2]) for text, _ in samples)


@pytest.mark.parametrize("password", ["hunter2", "Tr0ub4dor&3", "swordfish", "pa$$(w0rd", "987654"])
@pytest.mark.parametrize(
    "template",
    [
        "DB_PASSWORD=§",
        "password: §",
        "Log in with password=§ please",
        '{"password": "§"}',
        "<password>§</password>",
        "mysql -p§ app",
        "deploy --password § now",
        "curl -u me:§ example.org",
        "postgres://app:§@db/app",
        "machine example.org login me password §",
    ],
)
def test_only_the_password_is_replaced(template, password):
    assert redact(template.replace("§", password)) == template.replace("§", MASK)


@pytest.mark.parametrize("prefix", ["\\n", "%3D", "\x1b[0m", "İ ", "_", "令牌"])
def test_a_token_is_found_after_an_escape_or_other_script(prefix):
    assert redact(prefix + TOKEN) == prefix + MASK


@pytest.mark.parametrize(
    "template",
    [
        "DB_PASSWORD=§&swordfish",
        "'password' =§ 'swordfish',",
        'api_key: § = "swordfish"',
        'token :§ "swordfish"',
        "private_key: §\n  swordfish",
        "Uid=sa;Pwd=§;swordfish};",
    ],
)
def test_a_partly_masked_value_from_older_rules_is_removed(template):
    assert "swordfish" not in redact(template.replace("§", MASK))


def test_settings_adjacent_to_a_password_are_preserved():
    for template in ("- password: §\n  user: me", "Server=a;Password=§;User ID=me;"):
        assert redact(template.replace("§", "hunter2")) == template.replace("§", MASK)


@pytest.mark.parametrize(
    "text",
    [
        "Add a password reset page, and refresh the token when it expires",
        "Revert 3316c3f0a1b2c3d4e5f60718293a4b5c6d7e8f90 in task-management-dashboard-frontend",
        "See https://example.org:8080/a@b and sk-learn-compatible-estimators",
        "Password: must be at least 8 characters",
        "The key: keep it simple. Token: the unit of billing",
        "max_tokens=4096, token_count: 12, tokenizer=gpt2, primary_key=True",
        "password = os.environ['DB_PASSWORD']",
        "const token = await getToken(); const secret = process.env.JWT_SECRET;",
        "connect(api_key=api_key, password=self.password)",
        "def login(password: str, token: Optional[str] = None):",
        "API_KEY=$API_KEY TOKEN=${{ secrets.TOKEN }} PASSWORD=<your password>",
        "DB_PASSWORD_FILE=/run/secrets/db PWD=/home/me secretName: db-1",
        "docker run -u 1000:1000 -p 8080:80 mysql:8 && mkdir -p out && mysql -u root -p app",
        "Use the --token flag, with Authorization: Bearer token",
        "ssh://git@example.org:22/a and 2001:4860:4860:abcd:ef01:2345:6789:abcd",
        '"integrity": "sha512-' + VALUE * 2 + '"',
        "Why does -----BEGIN CERTIFICATE----- fail? sort_key=created_at2",
        "date -u +%Y-%m-%dT%H:%M:%SZ, and api_key=os.getenv('API_KEY')",
        "Fix the token count in getOAuth2TokenForS3Bucket since 3316c3f0a1b2c3d4e5f60718293a4b5c",
        "session_id: 6f1c2a9e-3b7d-4c58-9e21-7a4b5c6d8e0f",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert redact(text) == text


FRAGMENTS = [
    *("password", "API_KEY", "token", "--secret", "mysql -p", "curl -u a:", "Cookie: a", "://a:"),
    *("=", ": ", " ", "\n", '"', "'", '\\"', "@", "&", ";", "<", ">", "</", "]", "|", ".", ","),
    *("hunter2", "ghp_", "eyJ", VALUE, MASK, "-----BEGIN PRIVATE KEY-----"),
]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join))
def test_redaction_is_idempotent_and_matches_its_original(text):
    once = redact(text)
    assert redact(once) == once
    assert may_be_same_text(once, text)
    assert redact_label(redact_label(text)) == redact_label(text)


def measure_cpu_seconds(text):
    start = time.process_time()
    redact(text)
    return time.process_time() - start


def test_time_is_linear_on_repeated_fragments():
    """Truncated forms give each rule many starts and no end. Linear time is about 0.1 s."""
    forms = [*CONTEXT_TEMPLATES, *generate_tokens(Random(0)).values()]
    units = {*FRAGMENTS, *(form.partition("§")[0][:40] for form in forms)}
    texts = [f"{VALUE} {unit * (50_000 // len(unit))}" for unit in (*units, "key: |\n ")]
    texts += [f"API_TOKEN={unit * 50_000}" for unit in '\\"( a']
    assert [text[:80] for text in texts if measure_cpu_seconds(text) > 3] == []


def test_keys_and_options_identify_values_in_nested_json():
    original = {
        "db": {"password": "swordfish", "pin_password": 123456, "port": 5432},
        "env": [{"name": "API_TOKEN", "value": "abc"}, {"name": "MODE", "value": "fast"}],
        "headers": {"Cookie": "sid=abc", "Authorization": "Basic dXNlcjpwdw=="},
        "command": ["mysql", "-pabc", "--password", "abc", "app"],
        "api_keys": [VALUE],
        TOKEN: None,
        "tokens": 12345,
    }
    expected = {
        "db": {"password": MASK, "pin_password": MASK, "port": 5432},
        "env": [{"name": "API_TOKEN", "value": MASK}, {"name": "MODE", "value": "fast"}],
        "headers": {"Cookie": f"sid={MASK}", "Authorization": f"Basic {MASK}"},
        "command": ["mysql", f"-p{MASK}", "--password", MASK, "app"],
        "api_keys": [MASK],
        MASK: None,
        "tokens": 12345,
    }
    assert redact_structure(original) == redact_structure(expected) == expected


def test_redacted_json_is_still_json():
    text = json.dumps({"body": json.dumps({"password": 'a"b', "user": "me"})})
    assert json.loads(json.loads(redact(text))["body"]) == {"password": MASK, "user": "me"}


def test_redact_label_masks_only_likely_secrets():
    assert redact_label(f"fix/{TOKEN}") == f"fix/{MASK}"
    assert redact_label(f"https://me:{VALUE}@host") == f"https://me:{MASK}@host"
    for label in ("password:reset-flow-17", f"key={VALUE}"):
        assert redact_label(label) == label


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (f'"token": {MASK} ok', f'"token": "{MASK}" ok', True),
        (f"token: {MASK} unit", "token: the unit", True),
        (f"a {MASK} b", "a b", False),
        (f"Deploy with token={MASK}", f"Revert with token={MASK}", False),
        ("a", "b", False),
    ],
)
def test_texts_are_compared_apart_from_their_masks(first, second, expected):
    assert may_be_same_text(first, second) is may_be_same_text(second, first) is expected
