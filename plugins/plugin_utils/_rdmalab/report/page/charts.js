"use strict";
// Line charts, as report/charts.py describes them.

const LINE_COLOURS = [
  "#0b63b6", "#d55e00", "#00875f", "#a4479a", "#b08900", "#3aa0d8", "#333333", "#c2185b", "#6b8e23", "#795548",
];
const plots = new Map();

function spell(value) {
  return value == null ? "-" : value.toLocaleString("en", { maximumSignificantDigits: 4 });
}

function spellShort(value) {
  if (value == null) return "";
  return value < 1e4 ? spell(value) : value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
}

function xName(chart, x) {
  if (x == null) return "-";
  if (chart.nines) return (100 - 100 * 10 ** -x).toFixed(Math.max(0, Math.ceil(x) - 1));
  return chart.ticks[x] ?? spell(x);
}

function namedAxis(chart, width) {
  const longest = Math.max(...chart.ticks.map((tick) => tick.length));
  const every = Math.ceil((chart.ticks.length * (7 * longest + 12)) / (width - 90));
  return {
    splits: () => [...chart.ticks.keys()].filter((x) => x % every === 0),
    values: (plot, splits) => splits.map((x) => chart.ticks[x]),
  };
}

function chartOptions(chart, width) {
  const values = chart.lines.flatMap((line) => line.y);
  const logarithmic = chart.y_label === "µs" && Math.min(...values) > 0 && Math.max(...values) > 30 * Math.min(...values);
  const named = chart.ticks.length > 0;
  const grid = { stroke: "#e8ebef", width: 1 };
  return {
    width,
    height: 280,
    padding: [12, 28, 0, 0],
    scales: {
      x: { time: false, range: (plot, least, most) => [0, named ? Math.max(1, chart.ticks.length - 1) : most] },
      y: logarithmic ? { distr: 3 } : { range: (plot, least, most) => [0, most * 1.1 || 1] },
    },
    axes: [
      { label: chart.x_label, size: 32, grid, values: (plot, splits) => splits.map(spellShort), ...(named && namedAxis(chart, width)) },
      { label: chart.y_label, size: 58, grid, values: (plot, splits) => splits.map(spellShort) },
    ],
    series: [
      { label: chart.x_label, value: (plot, x) => xName(chart, x) },
      ...chart.lines.map((line, index) => ({
        label: line.name,
        stroke: LINE_COLOURS[index],
        width: 2,
        spanGaps: true,
        points: { show: line.x.length === 1 || (!chart.nines && line.x.length <= 40) },
        value: (plot, y) => spell(y),
      })),
    ],
  };
}

function addFigure(parent, title) {
  const figure = parent.appendChild(document.createElement("figure"));
  figure.appendChild(document.createElement("figcaption")).textContent = title;
  return figure;
}

function drawCharts(parent, charts) {
  for (const plot of plots.get(parent) ?? []) plot.destroy();
  parent.replaceChildren();
  const figures = charts.map((chart) => addFigure(parent, chart.title));
  plots.set(
    parent,
    charts.map((chart, index) => {
      const columns = uPlot.join(chart.lines.map((line) => [line.x, line.y]));
      return new uPlot(chartOptions(chart, figures[index].clientWidth), columns, figures[index]);
    }),
  );
}
