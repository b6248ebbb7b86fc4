"use strict";
// Host-by-host grids, as report/heat_maps.py describes them. A canvas each, since a scan has 32,000 cells.

const [FROM, TO, STATUS, VALUES] = [0, 1, 2, 3];
// Colours by how good a value is beside the median. A fixed scale keeps a healthy fleet's noise pale.
const SHADES = [
  [0.5, [128, 0, 38]],
  [0.75, [227, 74, 51]],
  [0.9, [253, 187, 90]],
  [1, [214, 230, 240]],
  [1.25, [84, 150, 200]],
];
const BROKEN = "#111111";
const UNMEASURED = "#9aa3ad";
const LABEL_PX = 11;

function shade(goodness) {
  const value = Math.min(Math.max(goodness, SHADES[0][0]), SHADES.at(-1)[0]);
  const upper = Math.max(1, SHADES.findIndex(([at]) => at >= value));
  const [[lowAt, low], [highAt, high]] = [SHADES[upper - 1], SHADES[upper]];
  const part = (value - lowAt) / (highAt - lowAt);
  return `rgb(${low.map((channel, index) => Math.round(channel + part * (high[index] - channel)))})`;
}

function medianOf(map, metric) {
  const values = map.rails.flatMap((rail) => rail.cells.map((cell) => cell[VALUES + metric])).filter((value) => value > 0);
  return values.sort((a, b) => a - b)[values.length >> 1];
}

function cellColour(cell, metric, median) {
  const value = cell[VALUES + metric];
  if (value === null || median === undefined) return UNMEASURED;
  if (cell[STATUS] === "error") return BROKEN;
  return shade(metric === 0 ? value / median : median / value);
}

function drawScale(metric, median) {
  const keys = SHADES.map(([at]) => [shade(at), spell(metric === 0 ? median * at : median / at) + (at === 1 ? " (median)" : "")]);
  const shown = [...(median === undefined ? [] : keys), [BROKEN, "error"], [UNMEASURED, "not measured"]];
  document.getElementById("scale").replaceChildren(
    ...shown.map(([colour, text]) => {
      const key = document.createElement("span");
      key.appendChild(document.createElement("i")).style.background = colour;
      key.append(text);
      return key;
    }),
  );
}

// The stretches of hosts that share a rack, as [name, first, one past the last].
function rackRuns(racks) {
  const runs = [];
  racks.forEach((rack, index) => {
    if (runs.at(-1)?.[0] === rack) runs.at(-1)[2] = index + 1;
    else runs.push([rack, index, index + 1]);
  });
  return runs;
}

// Hosts are named where there is room for them, and racks where there is not.
function layOut(map, widthPx) {
  const count = map.hosts.length;
  const marginFor = (names) => Math.min(130, 10 + 6.5 * Math.max(...names.map((name) => name.length)));
  const byHost = (widthPx - marginFor(map.hosts)) / count >= LABEL_PX;
  const labels = byHost ? map.hosts.map((host, index) => [host, index, index + 1]) : rackRuns(map.racks);
  const margin = Math.round(marginFor(labels.map(([name]) => name)));
  const cell = Math.min(44, Math.max(1, Math.floor((widthPx - margin) / count)));
  return { labels, margin, cell, side: cell * count };
}

function drawAxes(context, map, { labels, margin, cell, side }) {
  context.font = `${LABEL_PX}px system-ui, sans-serif`;
  context.textBaseline = "middle";
  context.fillStyle = "#1c2430";
  for (const [name, first, end] of labels.filter(([, first, end]) => (end - first) * cell >= LABEL_PX)) {
    const middle = margin + ((first + end) / 2) * cell;
    context.textAlign = "right";
    context.fillText(name, margin - 4, middle, margin - 4);
    context.save();
    context.rotate(-Math.PI / 2);
    context.textAlign = "left";
    context.fillText(name, 4 - margin, middle, margin - 4);
    context.restore();
  }
  context.fillStyle = "#7d8794";
  for (const edge of [0, ...rackRuns(map.racks).map(([, , end]) => end * cell)]) {
    context.fillRect(margin + edge - 1, margin - 1, 1, side + 1);
    context.fillRect(margin - 1, margin + edge - 1, side + 1, 1);
  }
}

function describeCell(map, rail, cell) {
  const host = (index) => map.hosts[index] + (map.racks[index] ? ` (${map.racks[index]})` : "");
  const [gbps, p50, p99] = cell.slice(VALUES).map(spell);
  return `${host(cell[FROM])} → ${host(cell[TO])}, ${rail.name}\n${gbps} Gb/s, p50 ${p50} µs, p99 ${p99} µs: ${cell[STATUS]}`;
}

function placeTip(tip, event) {
  const below = event.clientY + 14;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${below + tip.offsetHeight <= innerHeight ? below : event.clientY - 14 - tip.offsetHeight}px`;
}

function followPointer(canvas, map, rail, { margin, cell, side }) {
  const tip = document.getElementById("tip");
  canvas.onmouseleave = () => (tip.hidden = true);
  canvas.onmousemove = (event) => {
    const place = (offset) => Math.floor(((offset * (margin + side)) / canvas.clientWidth - margin) / cell);
    const [from, to] = [place(event.offsetY), place(event.offsetX)];
    const found = rail.cells.filter((one) => one[FROM] === from && one[TO] === to);
    tip.hidden = found.length === 0;
    tip.textContent = found.map((one) => describeCell(map, rail, one)).join("\n");
    placeTip(tip, event);
  };
}

function drawRail(canvas, map, rail, colourOf, widthPx) {
  const layout = layOut(map, widthPx);
  const { margin, cell, side } = layout;
  canvas.style.width = `${margin + side}px`;
  canvas.width = canvas.height = (margin + side) * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const size = cell >= 8 ? cell - 1 : cell;
  for (const one of rail.cells) {
    context.fillStyle = colourOf(one);
    context.fillRect(margin + one[TO] * cell, margin + one[FROM] * cell, size, size);
  }
  drawAxes(context, map, layout);
  followPointer(canvas, map, rail, layout);
}

function drawHeatMaps(parent, map, metric) {
  const median = medianOf(map, metric);
  const colourOf = (cell) => cellColour(cell, metric, median);
  const [small, large] = [map.rails.length > 2 ? 320 : 620, 1000].map((width) => Math.min(width, parent.clientWidth));
  drawScale(metric, median);
  parent.replaceChildren();
  for (const rail of map.rails) {
    const canvas = addFigure(parent, rail.name).appendChild(document.createElement("canvas"));
    let enlarged = false;
    canvas.onclick = () => {
      enlarged = !enlarged;
      drawRail(canvas, map, rail, colourOf, enlarged ? large : small);
    };
    drawRail(canvas, map, rail, colourOf, small);
  }
}
