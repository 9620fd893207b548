// The table of skills. It is paginated, so that a large library renders quickly.

const PAGE_SIZE = 50;

// A column sorts by the value that it shows. It is omitted if no skill has a value.
const COLUMNS = [
  {
    title: "Skill",
    className: "skill-name",
    getValue: (skill) => skill.name.toLowerCase(),
    renderCell: ({ name }) => createHtml("button", { class: "name" }, name),
  },
  {
    title: "Verdict",
    className: "verdict",
    getValue: (skill) => data.tags.indexOf(skill.badge),
    renderCell: ({ badge }) => createHtml("span", { class: `badge ${badge}` }, badge),
  },
  createNumericColumn("Listing", (skill) => skill.listingTokens),
  createNumericColumn("Per read", (skill) => skill.readTokens),
  createNumericColumn("Reads", (skill) => skill.reads),
  createNumericColumn("Last read", (skill) => skill.lastRead, (skill) => formatDate(skill.lastRead)),
  { className: "plot", getValue: (skill) => skill.lift, renderCell: (skill) => renderLiftBar(skill.lift, skill.verdict) },
  {
    ...createNumericColumn("Lift (95% interval)", (skill) => skill.lift?.estimate, (skill) => skill.lift.text),
    className: "numeric lift",
  },
  createNumericColumn("Tokens", (skill) => skill.tokens, (skill) => skill.tokensText),
  createNumericColumn("Needs", (skill) => skill.neededEpisodes),
  { title: "State", className: "state", getValue: (skill) => skill.state, renderCell: (skill) => skill.state },
].filter((column) => data.skills.some((skill) => column.getValue(skill) != null));

// It is saved in the history entry, so Back and a reload restore the controls and rows together.
const tableState = { filter: "", tag: "", sortTitle: null, sortDirection: 1, rowLimit: PAGE_SIZE, expandedNames: [] };
// Rows and details panels are reused, so that sorting keeps a chart's selection.
const rowCache = new Map();

function createNumericColumn(title, getValue, formatCell = (skill) => formatNumber(getValue(skill))) {
  const renderCell = (skill) => (getValue(skill) == null ? "-" : formatCell(skill));
  return { title, className: "numeric", getValue, renderCell };
}

function renderHeaderCell({ title, className }) {
  if (!title) return createHtml("th", { class: className, scope: "col", "aria-label": "Lift" }, renderLiftAxis());
  const button = createHtml("button", {}, title);
  button.addEventListener("click", () => {
    const sortDirection = tableState.sortTitle === title ? -tableState.sortDirection : 1;
    updateTable({ sortTitle: title, sortDirection });
  });
  return createHtml("th", { class: className, scope: "col", "data-title": title }, button);
}

function listMatchingSkills() {
  const { filter, tag, sortTitle, sortDirection } = tableState;
  const skills = data.skills.filter(createSkillFilter(filter)).filter((skill) => !tag || skill.tags.includes(tag));
  const column = COLUMNS.find(({ title }) => title === sortTitle);
  if (!column) return skills;
  return skills.sort((first, second) => {
    const [a, b] = [first, second].map(column.getValue);
    // Null values sort last in both directions.
    if (a == null || b == null) return (a == null) - (b == null);
    return sortDirection * ((a > b) - (a < b));
  });
}

function renderRow(skill) {
  const cells = COLUMNS.map(({ title = "", className, getValue, renderCell }) => {
    const attributes = { class: className + (getValue(skill) == null ? " empty" : ""), "data-title": title };
    return createHtml("td", attributes, renderCell(skill));
  });
  const row = createHtml("tr", { class: "skill" }, cells);
  row.addEventListener("click", () => {
    const { expandedNames } = tableState;
    const others = expandedNames.filter((name) => name !== skill.name);
    tableState.expandedNames = others.length < expandedNames.length ? others : [...others, skill.name];
    // Only the panel is inserted or removed, so the row keeps the focus.
    const [, details] = getRows(skill);
    if (details) row.after(details);
    else rowCache.get(skill).details.remove();
    saveTableState();
  });
  return row;
}

// Return the skill's row, followed by its details panel if it is expanded.
function getRows(skill) {
  if (!rowCache.has(skill)) rowCache.set(skill, { row: renderRow(skill) });
  const cached = rowCache.get(skill);
  const isExpanded = tableState.expandedNames.includes(skill.name);
  cached.row.querySelector(".name").setAttribute("aria-expanded", isExpanded);
  if (!isExpanded) return [cached.row];
  cached.details ??= createHtml(
    "tr",
    { class: "details" },
    createHtml("td", { colspan: COLUMNS.length }, renderDetails(skill)),
  );
  return [cached.row, cached.details];
}

function focusSkill(skill) {
  const [row] = getRows(skill);
  row.querySelector(".name").focus({ preventScroll: true });
  return row;
}

function saveTableState() {
  history.replaceState(tableState, "");
}

function updateTable(changes) {
  const { filter, tag, sortTitle, sortDirection, rowLimit } = Object.assign(tableState, changes);
  findElement("#filter").value = filter;
  findElement("#tag").value = tag;
  // A reload can restore a tag that the regenerated page does not offer.
  if (findElement("#tag").selectedIndex < 0) return updateTable({ tag: "" });
  for (const cell of document.querySelectorAll("#skills th")) {
    if (cell.dataset.title !== sortTitle) cell.removeAttribute("aria-sort");
    else cell.setAttribute("aria-sort", sortDirection > 0 ? "ascending" : "descending");
  }
  const skills = listMatchingSkills();
  const visible = skills.slice(0, rowLimit);
  findElement("#skills tbody").replaceChildren(...visible.flatMap(getRows));
  findElement("#row-count").textContent = skills.length
    ? `Showing ${formatNumber(visible.length)} of ${formatNumber(skills.length)}.`
    : "No skill matches.";
  findElement("#show-more").hidden = visible.length === skills.length;
  findElement("#clear-filters").hidden = !filter && !tag;
  saveTableState();
}

function initializeTable() {
  findElement("#skills thead").append(createHtml("tr", {}, COLUMNS.map(renderHeaderCell)));
  for (const name of ["filter", "tag"]) {
    findElement(`#${name}`).addEventListener("input", ({ target }) =>
      updateTable({ [name]: target.value, rowLimit: PAGE_SIZE }),
    );
  }
  findElement("#clear-filters").addEventListener("click", () => {
    updateTable({ filter: "", tag: "", rowLimit: PAGE_SIZE });
    findElement("#filter").focus();
  });
  findElement("#show-more").addEventListener("click", () => {
    const firstNewSkill = listMatchingSkills()[tableState.rowLimit];
    updateTable({ rowLimit: 2 * tableState.rowLimit });
    focusSkill(firstNewSkill);
  });
}
