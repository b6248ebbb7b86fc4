"use strict";
// Draws the fabric. Ordinary cables are bundled between blocks, and those that stand out get lines of their own.
// Pointing at a node draws its own cables, and choosing a node, a line or a finding lists them below.

const MOST_LINES_APART = 200;
const MOST_BOLD_LINES = 80; // Between two tiers. More would hide each other, and are drawn faintly.
const MOST_NAMED_LINES = 8;
const MOST_CABLE_ROWS = 500;
const LEAST_DRAWING_PX = 720;

function addShape(parent, tag, attributes, text = "") {
  const shape = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.textContent = text;
  return shape;
}

const rectangleOf = ({ x, y, width, height }) => ({ x, y, width, height, rx: 2 });

// The cables that join the same two things, which `placeOf` gives for each node.
function bundled(cables, placeOf) {
  const keyOf = (cable) => cable.ends.map(placeOf).map(({ x, y }) => `${x},${y}`).sort().join(" ");
  return [...gather(cables, keyOf).values()].map((same) => (
    { cables: same, state: jointState(same), ...lineBetween(...same[0].ends.map(placeOf)) }
  ));
}

class FabricDrawing {
  constructor(rows) {
    this.fabric = readFabric(rows);
    this.svg = document.getElementById("drawing");
    this.notable = this.fabric.cables.filter((cable) => standsOut(cable.state)).sort(worstFirst);
    this.chosen = null; // What is listed below the drawing: a title, cables, and perhaps the node that has them.
    this.subjects = new WeakMap(); // The same, for each shape that can be pointed at.
    this.drawLegend();
    this.listen();
  }

  drawLegend() {
    const byState = gather(this.fabric.cables, (cable) => cable.state);
    for (const key of document.querySelectorAll("#legend [data-state]")) {
      const { state } = key.dataset;
      const cables = byState.get(state) ?? [];
      key.append(`${CABLE_STATES[state]} (${cables.length.toLocaleString("en")})`);
      key.hidden = !cables.length && !["blamed", "untested", "partly", "good"].includes(state);
      key.onclick = () => this.choose({ title: `Cables: ${CABLE_STATES[state]}`, cables });
    }
  }

  listen() {
    const tip = document.getElementById("tip");
    const search = document.getElementById("find");
    document.getElementById("node-names").replaceChildren(...this.fabric.nodes.map((node) => new Option(node.name)));
    search.oninput = () => this.choose(this.find(search.value.trim()));
    this.svg.onmouseover = this.svg.onmouseleave = (event) => {
      const subject = this.subjects.get(event.target);
      tip.hidden = !subject;
      tip.textContent = subject ? `${subject.title}\n${describeCables(subject.cables)}` : "";
      placeTip(tip, event);
      this.highlight(subject?.node ? subject : this.chosen);
    };
    this.svg.onclick = (event) => {
      search.value = "";
      this.choose(this.subjects.get(event.target));
    };
    for (const mark of this.fabric.marks) {
      document.querySelector(`#finding-${mark.number} .locate`).onclick = () => {
        this.choose({ title: `Cables of finding ${mark.number}`, cables: mark.cables });
      };
    }
  }

  // A whole name comes before a part of one, so that `leaf1 port 2` does not also find `leaf1 port 20`.
  find(text) {
    if (!text) return null;
    const wanted = plainly(text);
    const node = this.fabric.nodes.findLast((one) => plainly(one.name) === wanted);
    if (node) return this.nodeSubject(node);
    const matching = (matches) => this.fabric.cables.filter((cable) => searchNames(cable).some(matches));
    const whole = matching((name) => name === wanted);
    const cables = whole.length ? whole : matching((name) => name.includes(wanted));
    return { title: cables.length ? `Cables that match “${text}”` : `No cable matches “${text}”`, cables };
  }

  nodeSubject(node) {
    return { title: `Cables of ${node.name}`, cables: node.cables, node };
  }

  draw() {
    this.widthPx = Math.max(LEAST_DRAWING_PX, this.svg.parentElement.clientWidth);
    const { tiers, height } = layOutFabric(this.fabric, this.widthPx);
    this.svg.setAttribute("viewBox", `0 0 ${this.widthPx} ${height}`);
    this.svg.replaceChildren();
    const layers = ["bundles", "targets", "nodes", "apart", "own"].map((name) => addShape(this.svg, "g", { class: name }));
    const [bundles, targets, nodes, apart, own] = layers;
    this.ownLayer = own;
    const alone = new Set(this.notable.slice(0, MOST_LINES_APART));
    const ordinary = bundled(this.fabric.cables.filter((cable) => !alone.has(cable)), (node) => node.block);
    const notable = bundled([...alone], (node) => node);
    for (const lines of gather(ordinary, (line) => Math.min(...line.cables[0].ends.map((end) => end.tier))).values()) {
      this.drawLines(addShape(bundles, "g", { class: lines.length > MOST_BOLD_LINES ? "mesh" : "" }), lines);
    }
    for (const { path, cables } of [...ordinary, ...notable]) {
      this.subjects.set(addShape(targets, "path", { d: path }), { title: "Cables along this line", cables });
    }
    for (const tier of tiers) this.drawTier(nodes, tier);
    this.drawApart(apart, notable);
    this.choose(this.chosen);
  }

  drawTier(layer, { name, count, middle, blocks }) {
    addShape(layer, "text", { class: "tier", x: 0, y: middle - 7 }, name);
    addShape(layer, "text", { class: "count", x: 0, y: middle + 9 }, count.toLocaleString("en"));
    for (const block of blocks) {
      if (!block.named) addShape(layer, "rect", { class: "block", ...rectangleOf(block) });
      for (const node of block.nodes) {
        // A leaf must not look tested because its hosts moved traffic.
        const telling = node.cables.filter((cable) => !node.tier || cable.state !== "used");
        const state = jointState(telling.length ? telling : node.cables);
        const shape = addShape(layer, "rect", { class: `${block.named ? "box" : "square"} ${state}`, ...rectangleOf(node) });
        this.subjects.set(shape, this.nodeSubject(node));
        if (!block.named) continue;
        addShape(layer, "text", { x: node.x + node.width / 2, y: node.y + node.height / 2 }, shortened(node.name, node.width - 4));
      }
    }
  }

  drawLines(layer, lines) {
    for (const line of [...lines].sort((a, b) => STATE_RANKS[b.state] - STATE_RANKS[a.state])) {
      const shape = addShape(layer, "path", { class: `cable ${line.state}`, d: line.path });
      shape.style.setProperty("--bundle", 1.2 + Math.log2(line.cables.length) / 3);
    }
  }

  // Lines from node to node. Where there is room, they get their finding's number and the names of their ends.
  drawApart(layer, lines) {
    this.drawLines(layer, lines);
    const taken = [];
    const claim = (x, y, width) => {
      const free = taken.every((other) => Math.abs(other.x - x) > (other.width + width) / 2 || Math.abs(other.y - y) > 19);
      return free && taken.push({ x, y, width });
    };
    const marked = lines.filter((line) => line.cables.some((cable) => cable.marks.length));
    for (const line of marked) {
      const numbers = new Set(line.cables.flatMap((cable) => cable.marks.map((mark) => mark.number)));
      const point = [0.4, 0.6, 0.25, 0.75].map(line.at).find(([x, y]) => claim(x, y, 22));
      if (!point) continue;
      addShape(layer, "circle", { class: `badge ${line.state}`, cx: point[0], cy: point[1], r: 11 });
      addShape(layer, "text", { class: "number", x: point[0], y: point[1] }, Math.min(...numbers));
    }
    const named = lines.filter((line) => STATE_RANKS[line.state] <= STATE_RANKS.missing).slice(0, MOST_NAMED_LINES);
    const joined = named.map((line) => line.cables[0].ends);
    for (const node of new Set(joined.flat().filter((end) => !end.block.named))) {
      const name = shortened(node.name, 200);
      const width = name.length * LETTER_PX + 10;
      const x = Math.min(Math.max(node.x + node.width / 2, width / 2), this.widthPx - width / 2 - 1);
      const [above, below] = [node.y - 12, node.y + node.height + 12];
      const leadsUp = joined.some((ends) => ends.includes(node) && ends.some((end) => end.tier > node.tier));
      const y = (leadsUp ? [below, above] : [above, below]).find((one) => claim(x, one, width));
      if (y === undefined) continue;
      addShape(layer, "rect", { class: "tag", x: x - width / 2, y: y - 9, width, height: 18, rx: 3 });
      addShape(layer, "text", { x, y }, name);
    }
  }

  highlight(subject) {
    const shown = subject && subject.cables.length <= MOST_CABLE_ROWS;
    this.svg.classList.toggle("dimmed", Boolean(shown));
    this.ownLayer.replaceChildren();
    if (!shown) return;
    this.drawApart(this.ownLayer, bundled([...subject.cables].sort(worstFirst), (node) => node));
    if (subject.node) addShape(this.ownLayer, "rect", { class: "ring", ...rectangleOf(subject.node) });
  }

  choose(subject) {
    this.chosen = subject;
    this.highlight(subject);
    const { title, cables, node } = subject ?? { title: "Cables that stand out", cables: this.notable };
    const some = cables.length > MOST_CABLE_ROWS ? `the worst ${MOST_CABLE_ROWS} of ` : "";
    document.getElementById("cables-title").textContent = `${title} (${some}${cables.length.toLocaleString("en")})`;
    const table = document.getElementById("cables");
    table.hidden = !cables.length;
    table.tBodies[0].replaceChildren();
    for (const cable of [...cables].sort(worstFirst).slice(0, MOST_CABLE_ROWS)) {
      this.addRow(table.tBodies[0], cable, cable.ends[1] === node ? [1, 0] : [0, 1]);
    }
  }

  addRow(body, cable, sides) {
    const row = body.insertRow();
    for (const side of sides) {
      const button = row.insertCell().appendChild(document.createElement("button"));
      button.textContent = endName(cable, side);
      button.onclick = () => this.choose(this.nodeSubject(cable.ends[side]));
    }
    for (const side of sides) Object.assign(row.insertCell(), { className: "n", textContent: resultName(cable, side) });
    const cell = row.insertCell();
    cell.append(document.querySelector(`#legend [data-state=${cable.state}] svg`).cloneNode(true), CABLE_STATES[cable.state]);
    for (const { number } of cable.marks) {
      cell.append(", ", Object.assign(document.createElement("a"), { href: `#finding-${number}`, textContent: `finding ${number}` }));
    }
  }
}
