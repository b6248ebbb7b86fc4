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
const LEAST_RULED_RACK_PX = 16; // Lines between narrower racks would hide the hosts beside them.
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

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

// Hosts are named where there is room for them all, or where they have no racks. Otherwise racks are.
function layOut(map, widthPx) {
  const count = map.hosts.length;
  const marginFor = (names) => Math.min(130, widthPx / 3, 10 + 6.5 * Math.max(...names.map((name) => name.length)));
  const racks = rackRuns(map.racks);
  const byHost = (widthPx - marginFor(map.hosts)) / count >= LABEL_PX || racks.length < 2;
  const names = byHost ? map.hosts.map((host, index) => [host, index, index + 1]) : racks;
  const margin = Math.round(marginFor(names.map(([name]) => name)));
  const room = (widthPx - margin) / count;
  const cell = room < 1 ? room : Math.min(44, Math.floor(room));
  // Where they would overlap, only every few names are written.
  const labels = [];
  for (const [name, first, end] of names) {
    const middle = margin + ((first + end) / 2) * cell;
    if (!labels.length || middle - labels.at(-1).middle >= LABEL_PX + (cell < LABEL_PX ? 3 : 0)) labels.push({ name, middle });
  }
  return { labels, margin, cell, side: Math.ceil(cell * count) };
}

function drawAxes(context, map, { labels, margin, cell, side }) {
  context.font = `${LABEL_PX}px system-ui, sans-serif`;
  context.textBaseline = "middle";
  context.fillStyle = "#1c2430";
  for (const { name, middle } of labels) {
    context.textAlign = "right";
    context.fillText(name, margin - 4, middle, margin - 4);
    context.save();
    context.rotate(-Math.PI / 2);
    context.textAlign = "left";
    context.fillText(name, 4 - margin, middle, margin - 4);
    context.restore();
  }
  context.fillStyle = "#7d8794";
  const racks = rackRuns(map.racks);
  const rackEdges = side / racks.length >= LEAST_RULED_RACK_PX ? racks.map(([, , end]) => end * cell) : [side];
  for (const edge of [0, ...rackEdges]) {
    context.fillRect(margin + edge - 1, margin - 1, 1, side + 1);
    context.fillRect(margin - 1, margin + edge - 1, side + 1, 1);
  }
}

function describeCell(map, rail, cell) {
  const host = (index) => map.hosts[index] + (map.racks[index] ? ` (${map.racks[index]})` : "");
  const [gbps, p50, p99] = cell.slice(VALUES).map(spell);
  return `${host(cell[FROM])} → ${host(cell[TO])}, ${rail.name}\n${gbps} Gb/s, p50 ${p50} µs, p99 ${p99} µs: ${cell[STATUS]}`;
}

function placeTip(tip, { clientX, clientY }) {
  const below = clientY + 14;
  tip.style.left = `${Math.max(0, Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.max(0, below + tip.offsetHeight <= innerHeight ? below : clientY - 14 - tip.offsetHeight)}px`;
}

// The larger, the worse. A cell with an error is the worst, and one that was not measured the least.
function badness(cell, metric) {
  const value = cell[VALUES + metric];
  if (cell[STATUS] === "error") return Number.MAX_VALUE;
  return value === null ? -Number.MAX_VALUE : metric === 0 ? -value : value;
}

// One rail's grid. The keyboard's cursor starts on its worst cell.
class HeatMap {
  constructor(canvas, map, rail, metric, median, widthsPx) {
    Object.assign(this, { canvas, map, rail, metric, median, widthsPx });
    this.tip = document.getElementById("tip");
    this.cells = [...rail.cells].sort((a, b) => Math.sign(badness(a, metric) - badness(b, metric)));
    this.cursor = this.cells.at(-1).slice(FROM, TO + 1);
    canvas.tabIndex = 0;
    canvas.role = "application";
    canvas.ariaLabel = `Heat map of ${rail.name}. The arrow keys move between its cells.`;
    canvas.onclick = () => this.resize();
    canvas.onmousemove = (event) => this.point(event);
    canvas.onmouseleave = () => (this.tip.hidden = true);
    canvas.onkeydown = (event) => this.press(event);
    canvas.onfocus = () => canvas.matches(":focus-visible") && this.showCursor();
    canvas.onblur = () => {
      this.tip.hidden = true;
      this.draw();
    };
    this.draw();
  }

  // The worst cells are drawn last, since several may share a pixel.
  draw() {
    this.layout = layOut(this.map, this.widthsPx[0]);
    const { margin, cell, side } = this.layout;
    this.canvas.style.width = `${margin + side}px`;
    this.canvas.width = this.canvas.height = (margin + side) * devicePixelRatio;
    const context = this.canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    const size = cell >= 8 ? cell - 1 : Math.ceil(cell);
    for (const one of this.cells) {
      context.fillStyle = cellColour(one, this.metric, this.median);
      context.fillRect(margin + Math.floor(one[TO] * cell), margin + Math.floor(one[FROM] * cell), size, size);
    }
    drawAxes(context, this.map, this.layout);
  }

  resize() {
    this.widthsPx = [...this.widthsPx].reverse();
    this.draw();
  }

  describe(from, to) {
    const found = this.cells.filter((one) => one[FROM] === from && one[TO] === to);
    return found.map((one) => describeCell(this.map, this.rail, one)).join("\n");
  }

  point(event) {
    const { margin, cell, side } = this.layout;
    const place = (offset) => Math.floor(((offset * (margin + side)) / this.canvas.clientWidth - margin) / cell);
    this.tip.textContent = this.describe(place(event.offsetY), place(event.offsetX));
    this.tip.hidden = !this.tip.textContent;
    placeTip(this.tip, event);
  }

  press(event) {
    const step = ARROWS[event.key];
    if (step) this.cursor = this.cursor.map((at, axis) => Math.min(Math.max(at + step[axis], 0), this.map.hosts.length - 1));
    else if (event.key === "Enter") this.resize();
    else return;
    event.preventDefault();
    this.showCursor();
  }

  showCursor() {
    this.draw();
    const { margin, cell, side } = this.layout;
    const [from, to] = this.cursor;
    const [x, y] = [margin + to * cell, margin + from * cell];
    const context = this.canvas.getContext("2d");
    context.lineWidth = 2;
    context.strokeRect(x - 1, y - 1, cell + 1, cell + 1);
    this.canvas.scrollIntoView({ block: "nearest" });
    const box = this.canvas.getBoundingClientRect();
    const scale = box.width / (margin + side);
    this.tip.textContent = this.describe(from, to) || `${this.map.hosts[from]} → ${this.map.hosts[to]}: no flow`;
    this.tip.hidden = false;
    placeTip(this.tip, { clientX: box.x + (x + cell) * scale, clientY: box.y + (y + cell) * scale });
  }
}

function drawHeatMaps(parent, map, metric) {
  const median = medianOf(map, metric);
  const widthsPx = [map.rails.length > 2 ? 320 : 620, 1000].map((width) => Math.min(width, parent.clientWidth));
  drawScale(metric, median);
  parent.replaceChildren();
  for (const rail of map.rails) {
    const canvas = addFigure(parent, rail.name).appendChild(document.createElement("canvas"));
    new HeatMap(canvas, map, rail, metric, median, widthsPx);
  }
}
