// Links to a skill's row, and the browser's history.

// The link that was followed from each history entry, by URL. Back returns the focus to it.
const followedLinks = new Map();

function revealSkill(hash) {
  const name = new URLSearchParams(hash.slice(1)).get("skill");
  const skill = data.skills.find((candidate) => candidate.name === name);
  if (!skill) return updateTable({});
  const index = listMatchingSkills().indexOf(skill);
  if (index < 0 || index >= tableState.rowLimit) Object.assign(tableState, { filter: skill.name, tag: "" });
  updateTable({
    rowLimit: Math.max(tableState.rowLimit, listMatchingSkills().indexOf(skill) + 1),
    expandedNames: [...new Set([...tableState.expandedNames, skill.name])],
  });
  focusSkill(skill).scrollIntoView();
}

function restoreHistoryEntry() {
  if (!history.state) return revealSkill(location.hash);
  updateTable(history.state);
  followedLinks.get(location.href)?.focus({ preventScroll: true });
}

function initializeNavigation() {
  addEventListener("popstate", restoreHistoryEntry);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a.name");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    followedLinks.set(location.href, link);
    history.pushState(null, "", link.hash);
    revealSkill(link.hash);
  });
  restoreHistoryEntry();
}
