// A scatter plot of listing tokens against reads. Nearby skills merge into one numbered button, so
// the number of buttons depends on the plot's size and not on the library's.

const CLUSTER_DISTANCE = 32; // pixels between centres; it exceeds a button's diameter
const MAX_LINEAR_TOKENS = 600;
const LABEL_SIZE = { characterWidth: 7, height: 16, offset: 12, maxLength: 24 };
const UNREAD_Y = 0.93;
const ONE_READ_Y = 0.77;

const plottedSkills = data.skills
  .filter((skill) => skill.listingTokens != null)
  .sort((first, second) => second.listingTokens - first.listingTokens);

// Return `scale`, which maps 0 to `maxValue` onto 0 to 1, and its `ticks`.
function createLinearScale(maxValue) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(maxValue, 4) / 4));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((size) => 5 * size >= maxValue);
  const count = Math.max(Math.ceil(maxValue / step), 1);
  const ticks = Array.from({ length: count + 1 }, (_, index) => index * step);
  return { scale: (value) => value / (count * step), ticks };
}

// As `createLinearScale`, but from 1.
function createLogScale(maxValue) {
  const maxExponent = Math.max(Math.log10(maxValue), 1);
  const ticks = Array.from({ length: Math.floor(maxExponent) + 1 }, (_, exponent) => 10 ** exponent);
  return { scale: (value) => Math.log10(Math.max(value, 1)) / maxExponent, ticks };
}

// The costliest skill of a cluster gives it its position. Unread skills never merge with read
// ones, because their row is more than `CLUSTER_DISTANCE` below the others.
function clusterSkills(getPosition) {
  const clusters = [];
  for (const skill of plottedSkills) {
    const { x, y } = getPosition(skill);
    const cluster = clusters.find((other) => Math.hypot(other.x - x, other.y - y) < CLUSTER_DISTANCE);
    if (cluster) cluster.skills.push(skill);
    else clusters.push({ x, y, skills: [skill] });
  }
  return clusters.sort((first, second) => first.x - second.x || first.y - second.y);
}

function formatRange(values, noun) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return (low < high ? `${formatNumber(low)} to ` : "") + formatCount(high, noun);
}

function describeSkills(skills) {
  const tokens = formatRange(skills.map((skill) => skill.listingTokens), "token");
  return `${tokens}, ${skills[0].reads ? formatRange(skills.map((skill) => skill.reads), "read") : "unread"}`;
}

function describeCluster({ skills }) {
  return `${skills.length > 1 ? formatCount(skills.length, "skill") : skills[0].name}: ${describeSkills(skills)}`;
}

function getClusterClass({ skills }) {
  if (skills.some((skill) => skill.verdict === "hurts")) return "hurts";
  if (skills.every((skill) => skill.verdict === "helps")) return "helps";
  return skills[0].reads ? "read" : "unread";
}

function listSelectedSkills(title, skills) {
  const items = skills.map((skill) => {
    const verdict = skill.verdict === "undecided" ? "" : `, ${skill.verdict}`;
    const values = createHtml("span", { class: "muted" }, describeSkills([skill]) + verdict);
    return createHtml("li", {}, renderSkillLink(skill.name), values);
  });
  findElement("#cost-selection h3").textContent = title;
  findElement("#cost-selection ul").replaceChildren(...items);
  findElement("#cost-selection ul").scrollTop = 0;
}

// Name each single skill whose label fits beside it without covering a button or another label.
function renderClusterLabels(clusters, plotWidth) {
  const { characterWidth, height, offset, maxLength } = LABEL_SIZE;
  const occupied = clusters.map(({ x, y, skills }) => {
    const radius = skills.length > 1 ? CLUSTER_DISTANCE / 2 : offset - 1;
    return { x, y, width: 2 * radius, height: 2 * radius };
  });
  const isFree = (box) =>
    Math.abs(box.x - plotWidth / 2) <= (plotWidth - box.width) / 2 &&
    occupied.every(
      (other) =>
        2 * Math.abs(other.x - box.x) >= other.width + box.width ||
        2 * Math.abs(other.y - box.y) >= other.height + box.height,
    );
  return clusters.toReversed().map(({ x, y, skills: [{ name }, otherSkill] }) => {
    const text = name.length > maxLength ? `${name.slice(0, maxLength - 1)}…` : name;
    // CJK characters and emoji are twice as wide as Latin ones.
    const width = characterWidth * text.replace(/[^\u0000-\u10ff]/g, "mm").length;
    const candidates = [-1, 1].map((side) => ({ x: x + side * (offset + width / 2), y, width, height, side }));
    const box = !otherSkill && candidates.find(isFree);
    if (!box) return null;
    occupied.push(box);
    const position = { x: x + box.side * offset, y, dy: 4, "text-anchor": box.side < 0 ? "end" : "start" };
    return createSvg("text", { class: "point-label", ...position }, text);
  });
}

// Up and Down choose the nearest cluster in that direction. Left and Right visit every cluster.
function findClusterForKey(event, clusters, current) {
  const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!direction) return clusters[getIndexForKey(event, clusters.indexOf(current), clusters.length)];
  const candidates = clusters.filter(({ y }) => direction * (y - current.y) > 1);
  return candidates.length ? findMinimum(candidates, ({ x, y }) => Math.hypot(x - current.x, y - current.y)) : current;
}

function renderClusterButtons(clusters) {
  const selectCluster = (selected) => {
    for (const { button } of clusters) {
      const isSelected = button === selected.button;
      populateElement(button, { "aria-pressed": isSelected, tabindex: isSelected ? 0 : -1 }, []);
    }
    listSelectedSkills(describeCluster(selected), selected.skills);
  };
  return clusters.map((cluster, index) => {
    const { x, y, skills } = cluster;
    const attributes = {
      class: `point ${getClusterClass(cluster)}`,
      title: describeCluster(cluster),
      "aria-label": describeCluster(cluster),
      "aria-pressed": false,
      tabindex: index === clusters.length - 1 ? 0 : -1,
    };
    const count = skills.length >= 1000 ? `${(skills.length / 1000).toFixed(1)}k` : `${skills.length}`;
    const button = createHtml("button", attributes, skills.length > 1 && count);
    button.addEventListener("click", () => selectCluster(cluster));
    button.addEventListener("keydown", (event) => {
      const target = findClusterForKey(event, clusters, cluster);
      if (!target) return;
      event.preventDefault();
      selectCluster(target);
      target.button.focus();
    });
    return (cluster.button = setStyle(button, { left: `${x}px`, top: `${y}px` }));
  });
}

function renderCostChart(plot) {
  const { clientWidth: width, clientHeight: height } = plot;
  const maxTokens = plottedSkills[0].listingTokens;
  const tokens = (maxTokens > MAX_LINEAR_TOKENS ? createLogScale : createLinearScale)(maxTokens);
  const reads = createLogScale(plottedSkills.reduce((max, skill) => Math.max(max, skill.reads), 1));
  // The padding keeps the outermost buttons off the axis labels.
  const scaleX = (value) => (CLUSTER_DISTANCE / 2 + tokens.scale(value) * (width - CLUSTER_DISTANCE)) / width;
  const scaleY = (value) => (value ? ONE_READ_Y * (1 - reads.scale(value)) : UNREAD_Y);
  const clusters = clusterSkills((skill) => ({
    x: width * scaleX(skill.listingTokens),
    y: height * scaleY(skill.reads),
  }));
  const axes = renderAxes(
    tokens.ticks.map((tick) => [scaleX(tick), formatNumber(tick)]),
    [0, ...reads.ticks].map((tick) => [scaleY(tick), tick ? formatNumber(tick) : "unread"]),
  );
  const bandSize = { y: toPercentage(2 * UNREAD_Y - 1), height: toPercentage(2 * (1 - UNREAD_Y)) };
  const band = createSvg("rect", { class: "unread", width: "100%", rx: 6, ...bandSize });
  const background = createSvg("svg", { "aria-hidden": true }, axes, band, renderClusterLabels(clusters, width));
  plot.replaceChildren(background, ...renderClusterButtons(clusters));
}

function initializeCostChart() {
  if (!plottedSkills.length) return;
  findElement("#cost-chart").hidden = false;
  const unread = plottedSkills.filter((skill) => !skill.reads && skill.listingTokens);
  const title = unread.length ? "Costliest unread skills" : "Costliest skills";
  listSelectedSkills(title, (unread.length ? unread : plottedSkills).slice(0, 10));
  const plot = findElement("#cost-plot");
  new ResizeObserver(() => renderCostChart(plot)).observe(plot);
}
