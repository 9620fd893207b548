import re
import runpy
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).parents[2]
PAGES = [REPOSITORY_ROOT / "README.md", *sorted(REPOSITORY_ROOT.glob("docs/*.md"))]


def test_the_reference_is_up_to_date():
    page = runpy.run_path(str(REPOSITORY_ROOT / "docs/reference.py"))["render_page"]()
    assert (REPOSITORY_ROOT / "docs/reference.md").read_text("utf-8") == page, (
        "Run docs/reference.py."
    )


def test_every_package_is_in_the_architecture():
    architecture = (REPOSITORY_ROOT / "docs/architecture.md").read_text()
    documented = set(re.findall(r"^\| `(\w+)/` \|", architecture, re.M))
    packages = {path.parent.name for path in REPOSITORY_ROOT.glob("*/__init__.py")}
    assert packages
    assert packages <= documented


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
