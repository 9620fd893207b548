// Lift intervals on a shared axis, and time series. Coordinates are percentages and there is no
// `viewBox`, so labels keep their font size at every width.

// The axis covers all estimates and the decided intervals. An undecided interval may be clipped.
const LIFT_AXIS_LIMIT = (() => {
  const values = data.skills.flatMap(({ lift, verdict }) => {
    if (!lift) return [];
    return verdict === "undecided" ? [lift.estimate] : [lift.low, lift.high];
  });
  const magnitude = values.reduce((max, value) => Math.max(max, Math.abs(value)), 0.2);
  return Math.min(Math.ceil(magnitude * 5) / 5, 1);
})();
const LIFT_TICKS = [-1, -0.5, 0, 0.5, 1].map((fraction) => fraction * LIFT_AXIS_LIMIT);

const MAX_MARKER_LABEL_LENGTH = 20;
const SERIES_CLASSES = ["primary-series", "secondary-series"];
const SUCCESS_TITLE = data.isVerified ? "Verified success" : "Unverified success";

function scaleLift(lift) {
  return `${50 + 47 * Math.max(-1, Math.min(lift / LIFT_AXIS_LIMIT, 1))}%`;
}

function renderLiftAxis() {
  const labels = LIFT_TICKS.map((tick) => {
    const text = `${tick > 0 ? "+" : ""}${Math.round(100 * tick)}`;
    return createSvg("text", { x: scaleLift(tick), y: 11 }, text);
  });
  return createSvg("svg", { class: "axis" }, labels);
}

function renderLiftBar(lift, verdict) {
  const gridLines = LIFT_TICKS.map((tick) => {
    const x = scaleLift(tick);
    return createSvg("line", { class: tick ? "grid" : "zero", x1: x, x2: x, y2: "100%" });
  });
  if (!lift) return createSvg("svg", { class: "bar", "aria-hidden": true }, gridLines);
  const [x1, x2] = [scaleLift(lift.low), scaleLift(lift.high)];
  return createSvg(
    "svg",
    { class: `bar ${verdict} ${lift.evidence}`, role: "img", "aria-label": lift.text },
    gridLines,
    createSvg("line", { class: "interval", x1, x2, y1: "50%", y2: "50%" }),
    createSvg("circle", { cx: scaleLift(lift.estimate), cy: "50%", r: 4 }),
  );
}

function formatEpisodeDate(episode) {
  const fraction = Math.min(episode / Math.max(data.episodeCount - 1, 1), 1);
  return formatDate(data.timestamps[Math.round(fraction * (data.timestamps.length - 1))]);
}

// Return the index that a navigation key selects among `count` items, or undefined for other keys.
function getIndexForKey(event, index, count) {
  if (event.altKey || event.ctrlKey || event.metaKey) return undefined;
  const targets = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: count - 1 };
  return event.key in targets ? Math.max(0, Math.min(targets[event.key], count - 1)) : undefined;
}

function findMinimum(items, getValue) {
  return items.reduce((best, item) => (getValue(item) < getValue(best) ? item : best));
}

const toPercentage = (fraction) => `${100 * fraction}%`;

// Ticks are [fraction of the plot's width or height, label].
function renderAxes(xTicks, yTicks) {
  const yAxis = yTicks.flatMap(([fraction, label]) => {
    const y = toPercentage(fraction);
    return [
      createSvg("line", { class: "grid", x2: "100%", y1: y, y2: y }),
      createSvg("text", { x: -8, y, dy: 4, "text-anchor": "end" }, label),
    ];
  });
  const xAxis = xTicks.map(([fraction, label]) => {
    const anchor = { 0: "start", 1: "end" }[fraction] ?? "middle";
    return createSvg("text", { x: toPercentage(fraction), y: "100%", dy: 18, "text-anchor": anchor }, label);
  });
  return [...yAxis, ...xAxis];
}

// The x axis is the episode index, so idle periods have no width.
// `series` maps a name to points of [episode, value, sampleSize].
function renderTimeChart({ title, series, maxValue = 1, formatValue = formatPercent, statusChanges = [] }) {
  const scaleX = (episode) => episode / data.episodeCount;
  const scaleY = (value) => 1 - value / maxValue;
  const visibleSeries = Object.entries(series).filter(([, points]) => points.length);
  const axes = renderAxes(
    [0, 1].map((fraction) => [fraction, formatEpisodeDate(fraction * data.episodeCount)]),
    [0, maxValue / 2, maxValue].map((tick) => [scaleY(tick), formatValue(tick)]),
  );
  const pointsBySeries = visibleSeries.map(([name, points]) =>
    points.map(([episode, value, sampleSize]) => ({
      x: scaleX(episode),
      y: scaleY(value),
      text: `${formatEpisodeDate(episode)}, ${name}: ${formatValue(value)} over ${formatCount(sampleSize, "episode")}`,
    })),
  );
  const markers = [
    ...data.modelChanges.map(([episode, model]) => ({ episode, label: `model: ${model}`, kind: "model-change" })),
    ...statusChanges.map((change) => ({ ...change, kind: "status-change" })),
  ].map(({ episode, time, label, kind }, index) => {
    const text = `${time ? formatDate(time) : formatEpisodeDate(episode)}, ${label}`;
    // Labels cycle through four rows, so that adjacent ones do not overlap.
    return { x: scaleX(episode), y: 0.93 - 0.1 * (index % 4), text, label, kind };
  });

  const legend = visibleSeries.map(([name], index) =>
    createHtml("span", { class: `legend ${SERIES_CLASSES[index]}` }, name),
  );
  const plot = createSvg("svg", {}, axes, markers.map(renderMarker), pointsBySeries.map(renderSeries));
  const points = [...pointsBySeries.flat(), ...markers].sort((first, second) => first.x - second.x);
  return createHtml("figure", {}, createHtml("h3", {}, title, legend), addValueReadout(plot, title, points));
}

function renderSeries(points, seriesIndex) {
  const positions = points.map(({ x, y }) => [toPercentage(x), toPercentage(y)]);
  const segments = positions.slice(1).map(([x2, y2], index) => {
    const [x1, y1] = positions[index];
    return createSvg("line", { x1, y1, x2, y2 });
  });
  const circles = positions.map(([cx, cy]) => createSvg("circle", { cx, cy, r: 3 }));
  return createSvg("g", { class: `series ${SERIES_CLASSES[seriesIndex]}` }, segments, circles);
}

function renderMarker({ x, y, label, kind }) {
  const isRightAligned = x > 0.5;
  const position = { x: toPercentage(x), y: toPercentage(y), dx: isRightAligned ? -5 : 5, dy: 4 };
  const isTruncated = label.length > MAX_MARKER_LABEL_LENGTH;
  return createSvg(
    "g",
    { class: `marker ${kind}` },
    createSvg("line", { x1: position.x, x2: position.x, y2: "100%" }),
    createSvg(
      "text",
      { ...position, "text-anchor": isRightAligned ? "end" : "start" },
      isTruncated ? `${label.slice(0, MAX_MARKER_LABEL_LENGTH - 1)}…` : label,
    ),
  );
}

// Wrap `plot` in a slider over `points`, which a pointer, a tap or the arrow keys select.
function addValueReadout(plot, title, points) {
  const cursor = plot.appendChild(createSvg("circle", { class: "cursor", r: 6 }));
  const readout = createHtml("figcaption", { class: "readout muted" });
  const range = { "aria-valuemin": 0, "aria-valuemax": points.length - 1 };
  const slider = createHtml("div", { class: "chart", tabindex: 0, role: "slider", "aria-label": title, ...range }, plot);
  let selectedIndex;
  const selectPoint = (index) => {
    const { x, y, text } = points[(selectedIndex = index)];
    populateElement(cursor, { cx: toPercentage(x), cy: toPercentage(y) }, []);
    populateElement(slider, { "aria-valuenow": index, "aria-valuetext": text }, []);
    readout.textContent = text;
  };
  const selectNearestPoint = ({ clientX, clientY }) => {
    const box = slider.getBoundingClientRect();
    const getDistance = ({ x, y }) => Math.hypot(box.x + x * box.width - clientX, box.y + y * box.height - clientY);
    selectPoint(points.indexOf(findMinimum(points, getDistance)));
  };
  slider.addEventListener("pointerdown", selectNearestPoint);
  slider.addEventListener("pointermove", selectNearestPoint);
  slider.addEventListener("keydown", (event) => {
    const index = getIndexForKey(event, selectedIndex, points.length);
    if (index === undefined) return;
    event.preventDefault();
    selectPoint(index);
  });
  selectPoint(points.length - 1);
  return [slider, readout];
}
