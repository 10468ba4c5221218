// The matrix of a suite, and the case that is chosen in it. The report of `verify` is one case.
"use strict";

const results = JSON.parse(document.getElementById("results").textContent);
const [header, nav, article] = ["header", "nav", "article"].map((tag) => document.querySelector(tag));
const STATUSES = ["new", "flaky", "vanished", "known", "fixed", "agrees"]; // the most urgent first
const VERDICTS = ["wrong", "failed", "error", "inconclusive"];

const verdictOf = (one) => (one.exit_status === 2 ? "error" : one.verdict);
const badge = (word) => html("span", { class: `badge ${word}` }, word);
const urgency = (one) => STATUSES.indexOf(one.status) * 10 + VERDICTS.indexOf(verdictOf(one));

function faultView({ node, graph, tensor, mismatch, error }) {
  const extent = error && `${error.type}: ${count(error.wrong_elements)} of ${count(error.elements)} elements wrong`;
  return [
    graph && neighbourChart(graph, node),
    (error || mismatch) && html("h3", {}, html("code", {}, tensor), " ", extent || mismatch),
    error && [html("div", { class: "pair" }, heatMap(error), histogram(error)), legend(), worstElements(error)],
  ];
}

// It opens on the node that `summary` names, which is the new one if others are known.
function faultTabs(faults, summary) {
  const view = html("div", {});
  const tabs = faults.map((fault, i) => html("button", { onclick: () => choose(i) },
    fault.node ? `#${fault.node.index} ${fault.node.op}` : `output ${clipped(fault.tensor, 30)}`));
  function choose(chosen) {
    tabs.forEach((tab, i) => tab.setAttribute("aria-pressed", i === chosen));
    view.replaceChildren(html("div", {}, faultView(faults[chosen])));
  }
  choose(Math.max(0, faults.findIndex(({ node }) => node && summary?.startsWith(`#${node.index} `))));
  return [html("div", { class: "tabs" }, tabs), view];
}

function caseView(one) {
  const { figures, diagnosis } = one;
  const runtime = one.runtime ?? one.backend;
  const isElsewhere = results.folder && results.folder !== ".";
  const text = one.text?.replace(/\x1b\[[0-9;]*m/g, ""); // a terminal's colours
  const hasFaults = figures?.faults.length > 0;
  const facts = [
    one.status === "vanished" && "It is in the baseline, and was not run.",
    one.status === "flaky" && "Two runs of it differed; this is the worse.",
    one.summary ?? (figures?.faults[0]?.node && nodeName(figures.faults[0].node)),
    diagnosis?.cause && `cause: ${diagnosis.cause.text}`,
    one.nodes_checked > 0 && one.verdict === "agrees" &&
      `nodes checked: ${count(one.nodes_checked)}; worst score ${brief(one.worst_node_score)}`,
  ];
  return [
    one.id && html("h2", {}, one.status !== one.verdict && badge(one.status), one.verdict && badge(verdictOf(one)), one.id),
    facts.filter(Boolean).map((fact) => html("p", {}, fact)),
    runtime?.name && html("p", { class: "quiet" },
      [runtime.name, runtime.version, runtime.device, one.precision].filter(Boolean).join(" · "),
      one.tensors && [" · ", html("a", { href: `./${one.tensors}` }, "tensors (HDF5)")],
      isElsewhere && one.command && ` · the command runs in ${results.folder}`),
    one.command && html("pre", { class: "command", title: "Repeats this case" }, one.command),
    figures?.scores.length > 0 && scoreChart(figures),
    hasFaults && faultTabs(figures.faults, one.summary),
    text && html("details", hasFaults ? {} : { open: "" }, html("summary", {}, "The report as text"), html("pre", {}, text)),
  ];
}

const showCase = (one) => article.replaceChildren(html("div", {}, caseView(one)));

// Gives the table, and for each row its element and its cases.
function matrixOf(cases, links) {
  const backends = [...new Set(cases.map((one) => one.backend))];
  const byModel = new Map();
  for (const one of cases.toSorted((a, b) => urgency(a) - urgency(b))) {
    if (!byModel.has(one.model)) byModel.set(one.model, []);
    byModel.get(one.model).push(one);
  }
  function link(one) {
    const word = one.status === "new" ? verdictOf(one) : one.status === "agrees" ? "✓" : one.status;
    const element = html("a", { class: `badge ${one.status}`, href: `#${encodeURIComponent(one.id)}`, title: one.id }, word);
    links.set(one, element);
    return element;
  }
  const rows = [...byModel].map(([model, own]) => ({
    own,
    element: html("tr", {}, html("th", { title: model }, clipped(model, 44)),
      backends.map((backend) => html("td", {}, own.filter((one) => one.backend === backend).map(link)))),
  }));
  const table = html("table", {},
    html("thead", {}, html("tr", {}, html("th", {}, "model"), backends.map((name) => html("th", { title: name }, clipped(name, 40))))),
    html("tbody", {}, rows.map((row) => row.element)));
  return { table, rows };
}

function showSuite() {
  const cases = [...results.cases, ...results.vanished.map((one) => ({ ...one, status: "vanished" }))];
  const links = new Map();
  const { table, rows } = matrixOf(cases, links);
  const search = html("input", { type: "search", placeholder: "Filter by model, backend or node", oninput: filter });
  let only = null;
  const chips = new Map(STATUSES.filter((status) => results.counts[status] > 0).map((status) => [status,
    html("button", { class: `badge ${status}`, onclick() { only = only === status ? null : status; filter(); } },
      `${count(results.counts[status])} ${status === "agrees" ? "agree" : status}`)]));
  function filter() {
    const words = search.value.toLowerCase();
    const matches = (one) => (!only || one.status === only) && `${one.id} ${one.summary ?? ""}`.toLowerCase().includes(words);
    for (const { own, element } of rows) element.hidden = !own.some(matches);
    for (const [status, chip] of chips) chip.setAttribute("aria-pressed", status === only);
  }
  function follow() {
    const chosen = cases.find((one) => links.get(one).hash === location.hash) ?? rows[0]?.own[0];
    if (!chosen) return;
    nav.querySelector("[aria-current]")?.removeAttribute("aria-current");
    links.get(chosen).setAttribute("aria-current", "true");
    showCase(chosen);
    article.scrollTop = 0;
  }
  const shard = results.shard ? `, shard ${results.shard.join("/")}` : "";
  filled(header, {}, [
    html("h1", {}, badge(verdictOf(results)), results.suite), [...chips.values()],
    html("span", { class: "quiet" }, `${brief(results.run.seconds)} s${shard} · assay ${results.assay}`),
    results.problems.length > 0 && html("ul", {}, results.problems.map((problem) => html("li", {}, problem))),
  ]);
  nav.append(search, html("div", {}, table));
  window.onhashchange = follow;
  follow();
}

document.title = `${verdictOf(results)}: ${results.suite ?? results.model}`;
if (results.format === "assay-suite") {
  showSuite();
} else {
  nav.remove();
  header.append(html("h1", {}, badge(results.verdict), results.model));
  showCase(results);
}
