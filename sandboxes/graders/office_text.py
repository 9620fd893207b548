"""Extract the text of Word, PowerPoint and Excel files, so that a judge can read them."""

import html
import io
import re
import zipfile
import zlib

from skillcull.core.utils.text import decode_text

_SUFFIXES = (".docx", ".pptx", ".xlsx", ".xlsm")
_MAX_XML_BYTES = 4 * 2**20
_TEXT_PART = re.compile(
    r"word/(?:document|header\d*|footer\d*|comments)\.xml|ppt/(?:slides|notesSlides)/\w+\.xml"
    r"|xl/worksheets/\w+\.xml"
)
_SHARED_STRINGS = "xl/sharedStrings.xml"
_TAG = re.compile(r"<[^<>]*>")


def extract_office_text(path: str, content: bytes) -> str | None:
    """Return the text without formatting, or None if `content` is not a valid Office file."""
    if not path.lower().endswith(_SUFFIXES):
        return None
    try:
        parts = _read_parts(content)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError):
        return None
    strings = [_strip_tags(item) for item in parts.pop(_SHARED_STRINGS, "").split("</si>")]
    sections = []
    for name, xml in parts.items():
        if name.startswith("xl/"):
            text = "\n".join(filter(None, (_format_cell(c, strings) for c in xml.split("<c ")[1:])))
        else:
            text = _strip_tags(re.sub(r"</[wa]:p>|<[wa]:br/>", "\n", xml))
        sections.append(f"[{name}]\n{text.strip()}")
    return "\n\n".join(sections) or None


def _read_parts(content: bytes) -> dict[str, str]:
    parts, remaining_bytes = {}, _MAX_XML_BYTES
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        # Sorting by length first puts slide2 before slide10.
        names = sorted(archive.namelist(), key=lambda name: (len(name), name))
        for name in names:
            if name == _SHARED_STRINGS or _TEXT_PART.fullmatch(name):
                with archive.open(name) as file:
                    data = file.read(remaining_bytes)
                remaining_bytes -= len(data)
                parts[name] = decode_text(data, "utf-8")
    return parts


def _strip_tags(xml: str) -> str:
    return html.unescape(_TAG.sub("", xml))


def _format_cell(xml: str, shared_strings: list[str]) -> str | None:
    attributes, _, body = xml.partition("</c>")[0].partition(">")
    formula, _, value = map(_strip_tags, body.rpartition("</f>"))
    if 't="s"' in attributes and value.isdecimal() and int(value[:9]) < len(shared_strings):
        value = shared_strings[int(value[:9])]
    text = f"{value} (={formula})" if formula else value
    reference = re.search(r'\br="(\w+)"', attributes)
    return f"{reference[1] if reference else ''}: {text.strip()}" if text.strip() else None
