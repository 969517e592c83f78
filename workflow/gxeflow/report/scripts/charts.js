// The interactive charts. Plotly is loaded when the first one is shown.
import { computeCheckMeans, findRecords } from "gxeflow/cards.js";
import { createElement } from "gxeflow/dom.js";
import { decompressElement } from "gxeflow/files.js";

const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"];
const SYMBOLS = ["circle", "square", "diamond", "cross", "x", "star"];
const CHECK_MARKER = { color: "black", symbol: "triangle-up", size: 9 };
const MAX_POINT_COUNT = 3000; // of lines that are neither best nor checks; more are sampled
const MAX_LABEL_LENGTH = 24;

let libraryPromise;

async function loadLibrary() {
  const response = await decompressElement(document.getElementById("charts-library"));
  document.head.append(createElement("script", { textContent: await response.text() }));
  return globalThis.Plotly;
}

/** Plotly reads some HTML in its labels. */
const escapeLabel = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function shortenLabel(text) {
  const isLong = text.length > MAX_LABEL_LENGTH;
  return escapeLabel(isLong ? `${text.slice(0, 13)}…${text.slice(-10)}` : text);
}

async function drawChart(element, traces, xaxis, yaxis) {
  libraryPromise ??= loadLibrary();
  const layout = {
    xaxis: { automargin: true, ...xaxis },
    yaxis: { automargin: true, ...yaxis },
    height: 400,
    margin: { t: 30, r: 10, b: 40, l: 50 },
    showlegend: true,
    legend: { orientation: "h", y: 1.02, yanchor: "bottom" },
    hovermode: "closest",
    dragmode: false,
  };
  const config = {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["toImage", "zoom2d", "resetScale2d"]],
  };
  await (await libraryPromise).react(element, traces, layout, config);
}

/** Plot the records of the lines at `rows`, and the checks', less each environment's mean. */
export function drawRecords(element, study, trait, rows) {
  const series = rows.map((row, i) => ({
    name: shortenLabel(study.lines[row]),
    records: findRecords(trait, row),
    marker: { color: COLOURS[i % COLOURS.length], symbol: SYMBOLS[i % SYMBOLS.length], size: 9 },
  }));
  const indices = [...trait.environments.keys()].filter((i) =>
    series.some((s) => s.records.has(i)),
  );
  element.hidden = indices.length < 2;
  if (element.hidden) return;
  series.push({ name: "checks", records: computeCheckMeans(study, trait), marker: CHECK_MARKER });
  const labels = indices.map((index) => shortenLabel(trait.environments[index].name));
  const traces = series
    .filter(({ records }) => records.size)
    .map(({ name, records, marker }) => ({
      x: [...indices.keys()],
      y: indices.map((index) => records.get(index) - trait.environments[index].mean),
      text: labels,
      hovertemplate: "%{text}: %{y:+.3~r}",
      mode: "markers",
      name,
      marker,
    }));
  const tickvals = [...indices.keys()].filter((i) => i % Math.ceil(indices.length / 30) === 0);
  const xaxis = { tickvals, ticktext: tickvals.map((i) => labels[i]), zeroline: false };
  const title = { text: "record less the trial's mean" };
  return drawChart(element, traces, xaxis, { title, rangemode: "tozero" });
}

/** Plot two columns of `list` against each other. A click on a line calls `onSelect(row)`. */
export async function drawTradeOff(element, study, list, [x, y], onSelect) {
  const [status, rank] = ["status", "rank"].map(list.getColumn);
  const topRows = new Set(list.topRows);
  const step = Math.ceil(list.order.length / MAX_POINT_COUNT);
  const groups = Map.groupBy(list.order, (row, position) => {
    if (status.getValue(row) === "check") return "checks";
    if (topRows.has(row)) return "best";
    if (position % step) return null;
    return rank.getValue(row) > 0 ? "others" : "culled";
  });
  const markers = {
    culled: { color: "#E69F00", symbol: "x-thin-open", size: 5 },
    others: { color: "#999999", size: 5, opacity: 0.7 },
    best: { color: COLOURS[0], symbol: "diamond", size: 10 },
    checks: CHECK_MARKER,
  };
  const traces = Object.entries(markers)
    .filter(([name]) => groups.has(name))
    .map(([name, marker]) => ({
      x: groups.get(name).map(x.getValue),
      y: groups.get(name).map(y.getValue),
      text: groups.get(name).map((row) => escapeLabel(study.lines[row])),
      customdata: groups.get(name),
      hovertemplate: "%{text}: %{x:.4~r}, %{y:.4~r}<extra></extra>",
      mode: "markers",
      name: step > 1 && ["others", "culled"].includes(name) ? `${name} (1 in ${step})` : name,
      marker,
    }));
  const [xaxis, yaxis] = [x, y].map(({ title }) => ({
    title: { text: shortenLabel(title) },
    zeroline: false,
  }));
  await drawChart(element, traces, xaxis, yaxis);
  element.removeAllListeners("plotly_click");
  element.on("plotly_click", ({ points }) => onSelect(points[0].customdata));
}
