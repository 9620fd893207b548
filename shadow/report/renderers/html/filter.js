// Match skills against the filter's text.

// Longer tags come first, so that "not installed" is not read as "installed".
const TAG_ALTERNATIVES = data.tags.toSorted((first, second) => second.length - first.length).join("|");
const TERM_PATTERN = new RegExp(`(?:${TAG_ALTERNATIVES})(?= |$)|\\S+`, "g");

// A term that is a tag, such as "in test", matches that tag exactly. Any other term matches part of
// a name or an owner.
function createSkillFilter(text) {
  const query = text.toLowerCase().replace(/[\s,]+/g, " ").trim();
  const terms = query.match(TERM_PATTERN) ?? [];
  return (skill) => {
    const searchText = `${skill.name} ${skill.owner}`.toLowerCase();
    const matchesTerm = (term) => (data.tags.includes(term) ? skill.tags : searchText).includes(term);
    return skill.name === text || terms.every(matchesTerm);
  };
}
