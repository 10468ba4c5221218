// The figures of one failure. Users' text only ever becomes a text node or an attribute's value.
"use strict";

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child);
  }
  return element;
}
const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const picture = (width, height, ...children) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img" }, children);
const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
const tip = (text) => svg("title", {}, text);
const figure = (name, title, note, ...body) =>
  html("figure", { class: name }, html("figcaption", {}, html("b", {}, title), " ", note), body);

const count = (number) => number.toLocaleString("en-US");
const isInfinite = (number) => number >= Number.MAX_VALUE;
const clipped = (text, most) => (text.length > most ? "…" + text.slice(1 - most) : text);
function brief(number) {
  if (isInfinite(number)) return "∞";
  const isPlain = number === 0 || (number >= 0.01 && number < 1e4);
  return isPlain ? String(Number(number.toPrecision(3))) : number.toExponential(1);
}
const nodeName = (node) => `#${node.index} ${node.name} (${node.op})`;
function nodeScore(node) {
  if (node.state === "unchecked") return "not checked alone";
  return node.state === "hidden" ? "wrong once fused" : `score ${brief(node.score)}`;
}

function scoreChart({ scores, nodes, limit }) {
  const [width, height, left, top, bottom] = [900, 150, 50, 10, 128];
  const finite = scores.map((node) => node.score).filter((score) => !isInfinite(score));
  const [lowest, highest] = [-1, Math.ceil(Math.log10(Math.max(100, ...finite)))];
  const x = (at) => left + ((at + 0.5) / nodes) * (width - left - 10);
  function y(score) {
    const decade = Math.min(Math.max(Math.log10(score), lowest), highest);
    return bottom - ((decade - lowest) / (highest - lowest)) * (bottom - top);
  }
  const rule = (score, kind, text) => [
    svg("line", { class: kind, x1: left, x2: width - 10, y1: y(score), y2: y(score) }),
    label(left - 6, y(score) + 4, "end", text),
  ];
  const point = (node) =>
    svg("g", { class: node.state }, tip(`${nodeName(node)}: ${nodeScore(node)}`),
      svg("line", { x1: x(node.at), x2: x(node.at), y1: bottom, y2: y(node.score) }),
      svg("circle", { cx: x(node.at), cy: y(node.score), r: node.state === "agrees" ? 2.5 : 4.5 }));
  const ceiling = finite.length < scores.length ? "∞" : `1e${highest}`;
  return figure("scores", "Score along the graph",
    "each node's own error, in units of what rounding explains",
    picture(width, height,
      rule(0, "grid", y(0) - y(limit) > 12 ? "≤ 0.1" : ""), rule(10 ** highest, "grid", ceiling),
      rule(limit, "limit", `limit ${limit}`), scores.map(point),
      label(left, height - 4, "start", "first node"),
      label(width - 10, height - 4, "end", `last of ${count(nodes)}`)));
}

// `nodes` come in the order of the graph. Each stands right of all that feed it.
function neighbourChart(nodes, blamed) {
  const [boxWidth, boxHeight, across, down, margin] = [150, 54, 184, 66, 16];
  const columns = [];
  const places = new Map();
  for (const node of nodes) {
    const column = Math.max(-1, ...node.from.map((at) => places.get(at).column)) + 1;
    const row = (columns[column] ??= []).push(node) - 1;
    places.set(node.at, { column, x: 2 + column * across, y: margin + row * down });
  }
  function edge(from, to) {
    const [x1, y1, x2, y2] = [from.x + boxWidth, from.y + boxHeight / 2, to.x, to.y + boxHeight / 2];
    // An edge that skips a column runs in the gap above the boxes.
    const lane = Math.max(from.y, to.y) - 6;
    const path = to.column === from.column + 1
      ? `C${x1 + 17},${y1} ${x2 - 22},${y2} ${x2 - 5},${y2}`
      : `C${x1 + 16},${y1} ${x1 + 4},${lane} ${x1 + 24},${lane} H${x2 - 28}` +
        `C${x2 - 8},${lane} ${x2 - 22},${y2} ${x2 - 5},${y2}`;
    return svg("path", { class: "edge", d: `M${x1},${y1} ${path} m-1,-3 l5,3 l-5,3 z` });
  }
  function box(node) {
    const { x, y } = places.get(node.at);
    const kind = `${node.state} ${node.in_region ? "region" : ""} ${node.at === blamed.at ? "blamed" : ""}`;
    return svg("g", { class: `node ${kind}`, transform: `translate(${x},${y})` }, tip(nodeName(node)),
      svg("rect", { width: boxWidth, height: boxHeight, rx: 6 }),
      svg("text", { class: "op", x: 8, y: 16 }, `#${node.index} ${node.op}`.replace(/(.{17})...+/, "$1…")),
      label(8, 32, "start", clipped(node.name, 21)), label(8, 47, "start", nodeScore(node)));
  }
  const rows = Math.max(...columns.map((column) => column.length));
  const edges = nodes.map((node) => node.from.map((at) => edge(places.get(at), places.get(node.at))));
  return figure("graph", "Around the blamed node", "up to two steps each way",
    picture(Math.max(900, columns.length * across - 30), margin + rows * down - 8, edges, nodes.map(box)));
}

// Levels are half decades, counted down from the largest error.
const levelFloor = (error, level) => 10 ** ((error.top_level - level) / 2);
const levelText = (error, level) => level === 25
  ? `below ${brief(levelFloor(error, 24))}`
  : `${brief(levelFloor(error, level))} to ${brief(levelFloor(error, level - 1))}`;

function heatMap(error) {
  const { cells, axis, height, width } = error.map;
  const [left, top, across, down] = [2, 2, 436, 150];
  const [cellWidth, cellHeight] = [across / cells[0].length, down / cells.length];
  // The indices that fall in cell `i` of `parts`.
  const span = (i, parts, size) => [Math.ceil((i * size) / parts), Math.ceil(((i + 1) * size) / parts) - 1];
  function place(row, column) {
    const index = error.shape.map(() => 0);
    for (let i = axis - 1; i >= 0; row = Math.floor(row / error.shape[i--])) index[i] = row % error.shape[i];
    if (axis >= 0) index[axis] = column;
    return `[${index}]`;
  }
  function cell(letter, row, column) {
    if (letter === ".") return null;
    const level = letter === "!" ? 0 : letter.toLowerCase().charCodeAt(0) - 97;
    const isWrong = letter < "a";
    const [rows, columns] = [span(row, cells.length, height), span(column, cells[0].length, width)];
    const places = new Set([0, 1].map((end) => place(rows[end], columns[end])));
    return svg("rect", {
      class: letter === "!" ? "infinite" : isWrong ? "wrong" : "agrees",
      x: left + column * cellWidth, y: top + row * cellHeight, width: cellWidth, height: cellHeight,
      "fill-opacity": (isWrong ? Math.max(0.3, 1 - level / 7) : Math.max(0.12, 0.7 - level / 24)).toFixed(2),
    }, tip(`${[...places].join(" to ")}: ${letter === "!" ? "NaN or infinite" : levelText(error, level)}`));
  }
  const rows = axis > 1 ? `axes 0 to ${axis - 1} down, ` : axis === 1 ? "axis 0 down, " : "";
  return figure("map", "Where", axis < 0 ? "" : `${rows}axis ${axis} across; darker is larger`,
    picture(440, 172, cells.map((line, row) => [...line].map((letter, column) => cell(letter, row, column))),
      svg("rect", { class: "frame", x: left, y: top, width: across, height: down }),
      label(left, 167, "start", place(0, 0)), label(left + across, 167, "end", place(height - 1, width - 1))));
}

function histogram(error) {
  const { exact, levels, not_finite: notFinite } = error.histogram;
  const bars = [{ counts: exact, text: "0", mark: "0" }, { counts: [0, 0] }, { counts: [0, 0] }];
  for (let level = levels.length - 1; level >= 0; --level) {
    const isMarked = level % Math.ceil(levels.length / 5) === 0;
    const mark = isMarked && brief(levelFloor(error, level));
    bars.push({ counts: levels[level], text: levelText(error, level), mark, markAt: 0 });
  }
  if (notFinite[1] > 0) bars.push({ counts: [0, 0] }, { counts: notFinite, text: "NaN or infinite", mark: "∞" });
  const [left, bottom, tallest] = [62, 152, 144];
  const step = Math.min(56, (424 - left) / bars.length);
  const most = Math.max(...bars.flatMap((bar) => bar.counts));
  const heightOf = (number) => (Math.log(1 + number) / Math.log(1 + most)) * tallest;
  const drawn = bars.map(({ counts, text, mark, markAt = 0.5 }, i) => [
    ["agrees", "wrong"].map((kind, side) => {
      const share = counts[1 - side] > 0 ? 0.5 : 1;
      return counts[side] > 0 && svg("rect", {
        class: kind, x: left + (i + side * (1 - share)) * step, width: step * share - 1,
        y: bottom - heightOf(counts[side]), height: heightOf(counts[side]),
      }, tip(`error ${text}: ${count(counts[side])} ${side ? "wrong" : "within the limit"}`));
    }),
    mark && label(left + (i + markAt) * step, 167, "middle", mark),
  ]);
  return figure("histogram", "How large", "elements by absolute error, on log scales",
    picture(440, 172, drawn, svg("line", { class: "grid", x1: left, x2: 438, y1: bottom, y2: bottom }),
      label(left - 6, bottom - tallest + 6, "end", most < 1e6 ? count(most) : brief(most))));
}

const legend = () =>
  html("p", { class: "legend quiet" },
    [["wrong", "wrong"], ["infinite", "NaN or infinite"], ["calm", "within the limit"]].map(
      ([kind, text]) => html("span", { class: kind }, text)));

function worstElements(error) {
  const row = (tag, texts) => html("tr", {}, texts.map((text) => html(tag, {}, text)));
  return figure("worst", "Worst elements", "the highest score, then the largest errors",
    html("table", {}, row("th", ["index", "got", "true", "error"]),
      error.worst.map((one) => row("td", [one.index, one.got, one.true, brief(one.error)]))));
}
