// A skill's details panel, rendered when its row is expanded.

function renderDetails(skill) {
  const { successSeries, statusChanges } = skill;
  const history = [
    Object.keys(successSeries).length > 0 &&
      renderTimeChart({ title: SUCCESS_TITLE, series: successSeries, statusChanges }),
    renderList("Decisions", statusChanges.map(renderStatusChange)),
    ...skill.diffs.map(renderDiff),
  ];
  const statistics = [
    renderKeyValueList("", skill.properties),
    renderList("Lift by model", skill.byModel.map(renderLiftItem), "lift-list"),
    renderList("Task types that it hurts", skill.harmedTaskTypes.map(renderLiftItem), "lift-list"),
  ];
  const counts = [
    renderKeyValueList("Listing tokens by agent", skill.listingByAgent),
    renderKeyValueList("Reads by agent", skill.readsByAgent.map(formatUseCount)),
    renderKeyValueList("Reads by project", skill.readsByProject.map(formatUseCount)),
    renderKeyValueList("Failures reported after a read", skill.failures),
    renderKeyValueList(
      "Episodes that also read",
      skill.pairedSkills.map(([name, count]) => [renderSkillLink(name), count]),
    ),
  ];
  const description = createHtml("p", { class: "muted" }, skill.description);
  const hasHistory = history.some(Boolean);
  return renderStack(
    createHtml("div", {}, description, skill.paragraphs.map(renderParagraph)),
    hasHistory && createHtml("div", { class: "split" }, renderStack(history), renderStack(statistics)),
    createHtml("div", { class: "lists" }, hasHistory ? [] : statistics, counts),
  );
}

function formatUseCount([label, reads, lastRead]) {
  return [label, formatNumber(reads) + (lastRead ? `, last on ${formatDate(lastRead)}` : "")];
}

// Text between backticks becomes a code element.
function renderParagraph(text) {
  const parts = text.split(/`([^`]+)`/);
  return createHtml("p", {}, parts.map((part, index) => (index % 2 ? createHtml("code", {}, part) : part)));
}

function renderStack(...children) {
  return createHtml("div", { class: "stack" }, ...children);
}

function renderList(title, items, className = "") {
  if (!items.length) return null;
  const heading = title && createHtml("h3", {}, title);
  return createHtml("div", {}, heading, createHtml("ul", { class: className }, items));
}

function renderKeyValueList(title, pairs) {
  const items = pairs.map(([label, value]) =>
    createHtml("li", {}, createHtml("span", {}, label), createHtml("span", {}, formatNumber(value))),
  );
  return renderList(title, items, "key-values");
}

function renderLiftItem([label, lift]) {
  const bar = renderLiftBar(lift, lift.verdict);
  return createHtml("li", {}, createHtml("span", {}, label), bar, createHtml("span", {}, lift.text));
}

function renderStatusChange({ label, time, source, reason }) {
  const metadata = createHtml("small", {}, ` ${formatDate(time)}, ${source}`);
  return createHtml("li", {}, createHtml("b", {}, label), metadata, renderParagraph(reason));
}

function renderDiff({ oldVersion, newVersion, lines }) {
  const heading = createHtml("h3", {}, `Version ${oldVersion.slice(0, 8)} to ${newVersion.slice(0, 8)}`);
  const rows = lines.map(([kind, text]) => createHtml("div", { class: kind }, text));
  return createHtml("div", {}, heading, createHtml("div", { class: "diff" }, rows));
}
