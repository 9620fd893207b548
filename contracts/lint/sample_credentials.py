"""Recognize the sample credentials of documentation, by their value or by the text around them."""

import base64
import re
import string

from skillcull.core.redaction.rule import is_random

_PLACEHOLDER = re.compile(
    r"example|sample|your|dummy|fake|fixture|placeholder|redacted|replace|changeme"
    r"|p[a@4][s$5]{2}w[o0]rd|p@ss|s3cr[e3]t|secr3t|sup3r"
    r"|x{5}|y{6}|0{6}|123456|abcdef|abc123|xyz789|a1b2c3|1a2b3c|deadbeef"
    r"|(\w)\1{3}(?!\1)(\w)\2{3}|^eyJ[\w-]*\.[\w-]*\.[\w-]{0,42}$"  # AAAABBBB, or an unsigned JWT
    r"|\.\.\.|…|[$%{<(]\w*[{(<]|(?-i:\$[A-Z_]{5})|^ENC\["  # ENC[ is SOPS ciphertext
    r"|eyJzdWIiOiIxMjM0NTY3ODkw|wJalrXUtnFEMI|JBSWY3DP"  # in JWT, AWS and TOTP tutorials
    r"|eyJpc3MiOiJzdXBhYmFzZS1kZW1v|16C7e42F292c6912E7710c83"  # Supabase's and GitHub's
    r"|4eC39HqLyjWDarjtT1zdp7dc|Eby8vdM02xNOcqFlqUwJ|C2y6yDjf5/R",  # Stripe's and Azure's
    re.IGNORECASE,
)
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{60}")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{12,400}")
_SEQUENCE_LENGTH = 7
_MAX_INSPECTED_LENGTH = 300

_DECLARED_FAKE = re.compile(
    r"\b(?:fake|dummy|bogus|made.up|fictional|anti.?pattern|not (?:a )?(?:real|credential)s?"
    r"|(?:never|don't|do not) do)\b|(?-i:\b(?:BAD|WRONG|VULNERABLE|INSECURE)\b)|[❌✗]"
    r"|(?:#|//|\*\*) ?(?:bad|wrong|incorrect|vulnerable|insecure)\b"
    r"|gitleaks:allow|allowlist secret",
    re.IGNORECASE,
)
_EXAMPLE = re.compile(
    r"(?<![\w.@/-])(?:examples?|samples?|e\.g|demo|mock|hard.?coded|looks like)\b(?!\.\w)"
    r"|^[#/*\s]*+(?:expected )?(?:response|output|returns)\b|示例|例如",
    re.IGNORECASE | re.MULTILINE,
)
_PUBLIC_PREFIX = re.compile(
    r"(?:public|publishable|anon(?![a-z])|site_?key|(?:page|next|continuation|cursor)_?token)"
    r"""\w*+["']?\s?[:=]\s?["']?\Z|(?:X-Amz-[\w-]++|AWSAccessKeyId|Signature)=\Z|otpauth://\S*+\Z""",
    re.IGNORECASE,
)
_SAMPLE_HOST = re.compile(r"@(?:localhost|127\.0\.0\.1|host(?:name)?\b|[\w.-]*example\.)")
_CONTEXT_LINES = 3
_CONTEXT_LENGTH = 240


def is_sample_value(value: str) -> bool:
    """Return whether `value` is a placeholder, a tutorial's credential or a typed sequence."""
    if value.startswith("----"):
        return not _KEY_MATERIAL.search(value, endpos=_MAX_INSPECTED_LENGTH)
    if not value.strip("ACGT"):  # a DNA sequence can start with a vendor's prefix
        return True
    if (decoded := _decode_base64(value)) and not is_random(decoded):
        return True
    if _PLACEHOLDER.search(value) or _PLACEHOLDER.search(decoded):
        return True
    return _has_sequence(value[:_MAX_INSPECTED_LENGTH].lower())


def has_sample_context(text: str, start: int, end: int, is_vendor_token: bool) -> bool:
    """Return whether the text around `text[start:end]` marks the value as fake or public.

    Authors paste live tokens into usage examples, so "example" does not clear a vendor's token.
    """
    before, after = text[max(start - _CONTEXT_LENGTH, 0) : start], text[end : end + _CONTEXT_LENGTH]
    if _PUBLIC_PREFIX.search(before) and not (is_vendor_token and text.startswith("sk", start)):
        return True
    if text.startswith("AIza", start) and "authDomain" in before + after:
        return True  # a Firebase web configuration is public
    preceding_lines = before.split("\n")[-_CONTEXT_LINES - 1 :]
    context = "\n".join(preceding_lines) + " " + after.partition("\n")[0]
    if _DECLARED_FAKE.search(context):
        return True
    return not is_vendor_token and bool(_EXAMPLE.search(context) or _SAMPLE_HOST.match(after))


def _has_sequence(value: str) -> bool:
    """Return whether the letters or the digits of `value` count up, as in `kL3mN4oP5qR6`."""
    for alphabet in (string.ascii_lowercase, string.digits):
        characters = "".join(filter(alphabet.__contains__, value))
        offsets = range(len(alphabet) - _SEQUENCE_LENGTH + 1)
        if any(alphabet[offset : offset + _SEQUENCE_LENGTH] in characters for offset in offsets):
            return True
    return False


def _decode_base64(value: str) -> str:
    """Return the ASCII text that `value` encodes, as in Basic authentication, or ""."""
    value = value.rstrip("=")
    if not _BASE64.fullmatch(value) or len(value) % 4 == 1:
        return ""
    content = base64.b64decode(f"{value}==")
    return content.decode() if re.fullmatch(rb"[ -~]*\n?", content) else ""
