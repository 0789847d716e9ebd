// The page's data, and the means to show it. A model's names only ever become text nodes.
"use strict";

const { model, report, nodes } = JSON.parse(document.getElementById("data").textContent);
const fallbacks = [...report.cpu_ops, ...report.output_joins];
const isEthosU = report.target.startsWith("ethos-u");
const isCortexM = report.target.startsWith("cortex-m");
const placeNames = {
  npu: isEthosU ? "NPU" : isCortexM ? "integer" : "TOSA",
  cpu: isCortexM ? "other" : "CPU",
  port: "Input, output or state",
};
const POOR_SQNR = 15;
const NO_ERROR = 200;
const ROWS_AT_ONCE = 100;

const byId = (id) => document.getElementById(id);

// `attributes` may be just a class. Those that start with "on" are listeners.
function fill(element, attributes, children) {
  const given = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(given)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS(byId("overview").namespaceURI, tag), attributes, children);
}

function show(id, ...children) {
  byId(id).replaceChildren();
  fill(byId(id), {}, children);
}

const wholeNumbers = new Intl.NumberFormat("en-US");
const grouped = (number) => wholeNumbers.format(number);
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const shareOfCycles = ({ cycles }) => percent(cycles / report.cycles);
const decibels = (sqnr) => (sqnr >= NO_ERROR ? "exact" : `${sqnr.toFixed(1)} dB`);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);

function bytes(count) {
  if (count < 1024) return `${count} B`;
  const [size, unit] = count < 2 ** 20 ? [count / 1024, "KiB"] : [count / 2 ** 20, "MiB"];
  return `${Number(size.toFixed(size < 10 ? 2 : 1))} ${unit}`;
}

// "conv2d" for "aten.conv2d.default".
const shortOp = (op) => op.replace(/^aten\.([^.]+)(\..*)?$/, "$1");
const shortSource = (source) => source.replace(/^.*[\\/]/, "");
const layerName = (entry) => entry.name || entry.module || shortSource(entry.source);
const describeLayer = (entry) => [layerName(entry), shortOp(entry.op)].filter(Boolean).join(" · ");

const legend = (entries) => entries.map(([ink, name]) => html("span", ink, name));
const empty = (text) => html("p", "empty", text);

// Fills `parent` a part at a time, so that a long list costs nothing until it is read.
function appendInParts(parent, items, render, size = ROWS_AT_ONCE) {
  let shown = 0;
  const button = html("button", { type: "button", onclick: extend });
  function extend() {
    fill(parent, {}, items.slice(shown, (shown += size)).map(render));
    button.textContent = `Show more (${grouped(items.length - shown)} left)`;
    button.hidden = shown >= items.length;
  }
  extend();
  return button;
}

// A column is {title, cell(item), width, numeric}. `choose(item)` is called on a click.
function table(columns, items, choose) {
  const align = (column) => (column.numeric ? "number" : "");
  const title = (column) =>
    html("th", { class: align(column), style: `width: ${column.width ?? "auto"}` }, column.title);
  const tooltip = (content) => (typeof content === "string" ? content : "");
  const cell = (column, content) =>
    html("td", { class: align(column), title: tooltip(content) }, content);
  const row = (item) =>
    html("tr", choose ? { class: "link", onclick: () => choose(item) } : {},
      columns.map((column) => cell(column, column.cell(item))));
  const body = html("tbody");
  const more = appendInParts(body, items, row);
  const head = html("thead", {}, html("tr", {}, columns.map(title)));
  return html("div", "scrolls", html("table", {}, head, body), more);
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}
