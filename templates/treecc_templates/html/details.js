// What the page says about the selected node: its rule, its rows, and how a split parts them.

import { drawRectangle } from "./drawing.js";
import { byId, counted, data, element, formatNumber, meter, sum } from "./page.js";
import { ruleOf } from "./tree.js";

const BRANCHES_LISTED = 12;
const CHART = { width: 400, height: 150, left: 46, right: 46, top: 20, bottom: 20 };
const PLAIN_BAR = "#b4bac2";
const MEAN_COLOUR = "#d55e00";

/** Fills the panel under the tree with a node's rule, statistics, branches and histogram. */
export function showDetails(node) {
  const verb = data.isAdditive ? "adds" : "answers";
  const heading = node.isLeaf ? `${verb} ${node.answer}` : `tests ${node.title}`;
  const terms = ruleOf(node).map((branch) => element("li", "", branch.term));
  const summary = element(
    "div",
    "",
    element("h3", "", `Selected: ${node.name} ${heading}`, node.mark && ` (${node.mark})`),
    element("p", "", factsOf(node)),
    terms.length ? element("ul", "terms", ...terms) : element("p", "quiet", "All rows start here."),
    node.children.length > 0 && branchTable(node),
    node.cut && element("p", "quiet", `${node.cut} on this page.`),
  );
  byId("details").replaceChildren(summary, ...(node.histogram ? [histogram(node)] : []));
}

/** Returns a node's probabilities or mean, and its training rows, as one sentence. */
function factsOf(node) {
  const rows = node.rows === null ? "" : counted(node.rows, "training row");
  const count = node.isLeaf && node.tally ? `In training, ${node.tally}` : rows;
  return [node.mix, count].filter(Boolean).join(". ");
}

/** Creates a table of a split's largest branches, each with a bar as long as its rows. */
function branchTable(split) {
  const largest = split.children.toSorted((a, b) => b.rows - a.rows).slice(0, BRANCHES_LISTED);
  const rows = split.children
    .filter((child) => largest.includes(child))
    .map((child) => {
      const parts = child.bar.length ? child.bar : [[child.colour, 1]];
      const size = child.rows === null ? "" : counted(child.rows, "row");
      return element(
        "tr",
        "",
        element("th", "", child.edge),
        element("td", "", meter(parts, split.rows ? child.rows / split.rows : 1)),
        element("td", "number", size),
      );
    });
  const nOthers = split.children.length - rows.length;
  const others = nOthers && `and ${counted(nOthers, "smaller branch", "smaller branches")}`;
  return element("table", "branch-table", others && element("caption", "", others), ...rows);
}

/** Creates the chart of a split's rows in bins around its threshold, stacked by label. */
function histogram(split) {
  const { edges, below, counts, means } = split.histogram;
  const chart = d3.create("svg").attr("viewBox", `0 0 ${CHART.width} ${CHART.height}`);
  const floor = CHART.height - CHART.bottom;
  const step = (CHART.width - CHART.left - CHART.right) / counts.length;
  const tallest = Math.max(...counts.map(sum));
  const x = (bin) => CHART.left + bin * step;
  const write = (text, textX, y, anchor = "middle") =>
    chart.append("text").attr("x", textX).attr("y", y).attr("text-anchor", anchor).text(text);

  // The positive label stands on the axis, where its bars are easiest to compare.
  const labels = [...counts[0].keys()].sort(
    (a, b) => (b === data.positive) - (a === data.positive),
  );
  counts.forEach((byLabel, bin) => {
    let y = floor;
    for (const label of labels.filter((each) => byLabel[each])) {
      const height = (byLabel[label] / tallest) * (floor - CHART.top);
      y -= height;
      drawRectangle(chart, x(bin) + 1, y, step - 2, height, data.colours[label] ?? PLAIN_BAR)
        .attr("class", "bin")
        .append("title")
        .text([counted(byLabel[label], "row"), data.labels[label]].filter(Boolean).join(": "));
    }
  });
  write(tallest.toLocaleString("en"), CHART.left - 5, CHART.top + 8, "end");
  write("rows", CHART.left - 5, floor, "end");
  const longest = Math.max(...edges.map((edge) => edge.length));
  const every = Math.ceil((7 * longest + 8) / step);
  edges.forEach((edge, index) => {
    if ((index + 1 - below) % every === 0) write(edge, x(index + 1), floor + 14);
  });
  const axes = `M${x(0)} ${floor}H${x(counts.length)}M${x(below)} ${floor}V${CHART.top - 4}`;
  chart.append("path").attr("class", "axis").attr("d", axes);
  write(edges[below - 1], x(below), CHART.top - 8).attr("class", "threshold");
  drawMeans(chart, means, x, write);

  const nRows = sum(counts.map(sum));
  const sample = nRows < split.rows ? `, for ${nRows.toLocaleString("en")} of its rows` : "";
  const dots = means.length ? ` Dots are the mean ${data.target}.` : "";
  const caption = `How ${split.title} lies around the threshold${sample}.${dots}`;
  chart.attr("role", "img").attr("aria-label", caption);
  return element("figure", "", chart.node(), element("figcaption", "quiet", caption));
}

/** Draws the target's mean in each bin as a dot, with its own scale on the right. */
function drawMeans(chart, means, x, write) {
  const known = means.filter((mean) => mean !== null);
  if (!known.length) return;
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const [top, bottom] = [CHART.top + 4, CHART.height - CHART.bottom - 6];
  const y = (mean) => bottom - ((mean - low) / (high - low || 1)) * (bottom - top);
  means.forEach((mean, bin) => {
    if (mean === null) return;
    const dot = chart.append("circle").attr("r", 3.5).attr("fill", MEAN_COLOUR);
    dot.attr("cx", x(bin + 0.5)).attr("cy", y(mean));
  });
  for (const mean of new Set([low, high])) {
    const text = formatNumber(mean, data.unit, data.digits);
    write(text, x(means.length) + 4, y(mean) + 4, "start").style("fill", MEAN_COLOUR);
  }
}
