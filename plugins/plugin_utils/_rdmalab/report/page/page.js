"use strict";
// Joins the page's controls to its charts. Names only ever reach the page as text.

const data = JSON.parse(document.getElementById("data").textContent);
const [experimentChoice, entryChoice, metricChoice] = ["experiment", "entry", "metric"].map((id) => document.getElementById(id));
const fabricDrawing = data.fabric && new FabricDrawing(data.fabric);

function showHeatMaps() {
  const map = data.experiments[experimentChoice.value].maps[entryChoice.selectedIndex];
  document.getElementById("heat").hidden = !map;
  if (map) drawHeatMaps(document.getElementById("maps"), map, Number(metricChoice.value));
}

function showExperiment() {
  const { charts, maps } = data.experiments[experimentChoice.value];
  const entry = entryChoice.value;
  entryChoice.replaceChildren(...maps.map((map) => new Option(map.entry, map.entry, false, map.entry === entry)));
  for (const part of document.querySelectorAll("[data-experiment]")) {
    part.hidden = part.dataset.experiment !== experimentChoice.value;
  }
  showHeatMaps();
  drawCharts(document.getElementById("charts"), charts);
}

function showAll() {
  fabricDrawing?.draw();
  document.querySelectorAll(".sweep").forEach((parent, index) => drawCharts(parent, data.sweeps[index]));
  if (data.impacts.length) drawCharts(document.getElementById("impact-charts"), data.impacts);
  if (experimentChoice) showExperiment();
}

if (experimentChoice) {
  experimentChoice.onchange = showExperiment;
  entryChoice.onchange = metricChoice.onchange = showHeatMaps;
}
for (const link of document.querySelectorAll("[data-show]")) {
  link.onclick = () => {
    experimentChoice.value = link.dataset.show;
    showExperiment();
  };
}
// The menus have autocomplete="off". Otherwise Back puts an earlier choice into them, and tells no script.
// A browser that cannot unfold for print by the style sheet does it here.
window.onbeforeprint = () => {
  const folded = [...document.querySelectorAll("details:not([open])")];
  for (const part of folded) part.open = true;
  window.onafterprint = () => folded.forEach((part) => (part.open = false));
};
let drawnWidth = innerWidth;
window.onresize = () => {
  if (innerWidth !== drawnWidth) showAll();
  drawnWidth = innerWidth;
};
showAll();
