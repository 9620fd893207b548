from random import Random

import pytest
from secret_forms import generate_tokens, generate_value

from skillcull.contracts.lint.rules.secrets import check_secrets

VALUE = generate_value(Random(3))
TOKENS = generate_tokens(Random(0))


def test_vendor_tokens_and_labelled_random_values_are_located():
    labelled = [f"DB_PASSWORD={VALUE}", f"postgres://app:{VALUE}@db/app", f"mysql -p{VALUE}"]
    for text in (*TOKENS.values(), *labelled):
        assert [finding.line for finding in check_secrets(f"Run:\n{text.strip()}")] == [2], text


@pytest.mark.parametrize(
    "text",
    [
        "postgres://user:password@localhost/app",
        'password = "testpass123"',
        "OPENAI_API_KEY=sk-your-key-here",
        "ghp_" + "x" * 36,
        "Authorization: Bearer eyJhbGciOiJIUzI1NiIs...",
        f"cache_key = {VALUE}",
        '"jwt": "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9..."',
        "Bearer eyJhbGciOiJIUzI1NiJ9.payload.signature",
        "sk-ant-api03-AAAABBBBCCCCDDDDEEEEFFFFGGGG",
        "signingkey = 5C2D8471755AA20FC7FEE4B98901E208C6A7354F",
        f"[Join](https://chat.test/join?authKey={VALUE})",
        f'token: {{\n  mint: "{VALUE}"}}',
        f'{{"sortKey": 1, "fields": ["a", "{VALUE}"]}}',
        "AKIA" + "Y" * 16,
        "Authorization: Basic dXNlcjpwYXNzd29yZA==",
        f'{{"sortKey": 1, "fieldId": "{VALUE}", "startDateKey": "{VALUE}"}}',
        "tokenizer = AutoTokenizer\n\nmodel = AutoModelForSeq2SeqLM.from_pretrained(name)",
        f"# BAD\nexport GITHUB_TOKEN={TOKENS['github']}",
        f"{TOKENS['github']}  # gitleaks:allow",
        f'"example": {{\n  "access_token": "{VALUE}"}}',
        f'Response:\n```json\n{{"token": "{TOKENS["jwt"]}"}}',
        f"SUPABASE_ANON_KEY={TOKENS['jwt']}",
        f'apiKey: "{TOKENS["google"]}",\nauthDomain: "bakery.firebaseapp.com"',
        f"https://files.test/a?X-Amz-Credential={TOKENS['aws']}",
        f"postgres://app:{VALUE}@localhost/app",
        f"API_KEY: ENC[AES256_GCM,data:{VALUE}]",
        f'API_KEY = "sk_live_{VALUE[:16]}"',
        "API_KEY=kL3mN9oP2qR7sT4uV8wX",
        "jwt-secret: bXktand0LXNpZ25pbmcta2V5",
        "ATATT" + generate_value(Random(1), 30, "ACGT"),
        f'{{"secrets": [{{"folder": "{VALUE}"}}]}}',
        "DB_PASSWORD=Sup3rS3cr3t2x9Q",
        "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----",
    ],
)
def test_sample_values_are_not_reported(text):
    assert list(check_secrets(text)) == []


def test_sample_file_is_checked_for_vendor_formats_and_url_passwords_only():
    text = f"DB_PASSWORD={VALUE}\nghp_{'Zq7Lm2Rt9Vb4' * 3}\npostgres://app:{VALUE}@db/app"
    assert [finding.line for finding in check_secrets(text, is_sample=True)] == [2, 3]


def test_vendor_token_in_usage_example_is_reported():
    text = f"## Example\ncurl -H 'x-api-key: {TOKENS['anthropic']}'\n{TOKENS['unlisted-vendor']}"
    assert [finding.line for finding in check_secrets(text, is_sample=True)] == [2]


def test_secrets_far_apart_are_located():
    filler = "Knead the dough.\n" * 200
    text = f'{filler}apiKey = "{VALUE}"\n{filler}DB_PASSWORD={VALUE} API_TOKEN={VALUE}'
    assert [finding.line for finding in check_secrets(text)] == [201, 402]
