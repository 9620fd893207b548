"""The tokens that a listing costs, and that removing skills from it saves."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from skillcull.core.models.native_listing import ListingEntry, NativeListing, RenderedListing
from skillcull.core.models.skill import Skill
from skillcull.shadow.usage.tokens import estimate_tokens

PLAIN_LISTING = ""
"""The `harness` of the result of `build_plain_listing`."""


class ListingCost:
    def __init__(self, listing: NativeListing, model: str | None, is_claude: bool) -> None:
        """`model` sets the budget, and `is_claude` selects the token estimate."""
        self._listing, self._model, self.is_claude = listing, model, is_claude
        self._tokens_by_line: dict[str, int] = {}
        self.rendered = listing.render(listing.entries, model)
        self.tokens_by_skill = Counter[str]()
        """0 for a skill that the agent omits to fit its budget."""
        for entry, line in zip(listing.entries, self.rendered.lines, strict=True):
            if entry.skill:
                self.tokens_by_skill[entry.skill] += self._count_tokens([line])

    def compute_savings(self, names: Collection[str]) -> int:
        """Return the tokens that leave a request with the skills in `names`."""
        removed = self.tokens_by_skill.keys() & set(names)
        if not removed or not self.rendered.is_over_budget:
            return sum(self.tokens_by_skill[name] for name in removed)
        # The agent gives the freed space to the descriptions that did not fit.
        entries = [entry for entry in self._listing.entries if entry.skill not in removed]
        lines = self._listing.render(entries, self._model).lines
        return max(self._count_tokens(self.rendered.lines) - self._count_tokens(lines), 0)

    def _count_tokens(self, lines: Sequence[str]) -> int:
        for line in set(lines) - self._tokens_by_line.keys():
            self._tokens_by_line[line] = estimate_tokens(line, is_claude=self.is_claude)
        return sum(map(self._tokens_by_line.__getitem__, lines))


def build_plain_listing(skills: Iterable[Skill]) -> NativeListing:
    """Return a name and a description for each skill, as an unknown agent would list them."""

    def render_entries(entries: Sequence[ListingEntry], _model: str | None) -> RenderedListing:
        return RenderedListing([f"- {entry.name}: {entry.description}\n" for entry in entries])

    entries = [ListingEntry(skill.name, skill.declared_name, skill.description) for skill in skills]
    return NativeListing(PLAIN_LISTING, entries, render_entries)


def list_skill_names(entries: Iterable[ListingEntry]) -> list[str]:
    return sorted({entry.skill for entry in entries if entry.skill})
