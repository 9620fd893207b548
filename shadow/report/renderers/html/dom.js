// The scripts are concatenated into one module. All text is inserted here, as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

function createHtml(tag, attributes = {}, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

function createSvg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return populateElement(element, attributes, children);
}

// The content security policy blocks `style` attributes, but not the CSS object model.
function setStyle(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
  return element;
}

function renderSkillLink(name) {
  return createHtml("a", { class: "name", href: `#skill=${encodeURIComponent(name)}` }, name);
}

const findElement = (selector) => document.querySelector(selector);
const formatNumber = (value) => value.toLocaleString("en");
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatPercent = (value) => `${Math.round(100 * value)}%`;
// The Swedish format is ISO 8601, as in the terminal.
const formatDate = (seconds) => new Date(1000 * seconds).toLocaleDateString("sv");
