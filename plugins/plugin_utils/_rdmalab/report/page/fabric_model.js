"use strict";
// The fabric's nodes and cables, from the rows that report/drawing.py describes, and the words for them.

const GOOD_PERCENT = 90;
const SLOW_PERCENT = 75;
// The states of a cable, the worst first. Each has a style of the same name, and differs in more than colour.
const CABLE_STATES = {
  blamed: "blamed",
  involved: "named by a finding, but not blamed",
  missing: "seems to be missing",
  slow: `under ${SLOW_PERCENT}%`,
  low: `${SLOW_PERCENT}% to ${GOOD_PERCENT}%`,
  untested: "not tested",
  partly: "partly tested",
  good: `${GOOD_PERCENT}% or more`,
  used: "moved traffic",
};
const STATE_RANKS = Object.fromEntries(Object.keys(CABLE_STATES).map((state, rank) => [state, rank]));

const standsOut = (state) => STATE_RANKS[state] < STATE_RANKS.untested;
const lowestPercent = (cable) => Math.min(...cable.results.filter((result) => typeof result === "number"), 1000);
const worstFirst = (a, b) => STATE_RANKS[a.state] - STATE_RANKS[b.state] || lowestPercent(a) - lowestPercent(b);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function cableState(cable) {
  if (cable.marks.length) return cable.marks.some((mark) => mark.blames) ? "blamed" : "involved";
  if (cable.results.includes(true)) return "used";
  if (lowestPercent(cable) < GOOD_PERCENT) return lowestPercent(cable) < SLOW_PERCENT ? "slow" : "low";
  return ["good", "partly", "untested"][cable.results.filter((result) => result === null).length];
}

// Of several cables: the worst state, except that tested and untested ones together are partly tested.
function jointState(cables) {
  const states = [...new Set(cables.map((cable) => cable.state))].sort((a, b) => STATE_RANKS[a] - STATE_RANKS[b]);
  return states[0] === "untested" && states.length > 1 ? "partly" : (states[0] ?? "untested");
}

function readFabric(rows) {
  const nodes = rows.nodes.map(([name, tier]) => ({ name, tier, cables: [] }));
  const cables = rows.cables.map(([a, aPort, b, bPort, ...results]) => (
    { ends: [nodes[a], nodes[b]], ports: [aPort, bPort], results, marks: [] }
  ));
  const marks = rows.marks.map(([number, blames, named]) => ({ number, blames, cables: named.map((index) => cables[index]) }));
  for (const mark of marks) for (const cable of mark.cables) cable.marks.push(mark);
  for (const cable of cables) cable.state = cableState(cable);
  for (const ends of rows.missing) {
    cables.push({ ends: ends.map((index) => nodes[index]), ports: [null, null], results: [null, null], marks: [], state: "missing" });
  }
  for (const cable of cables) for (const node of new Set(cable.ends)) node.cables.push(cable);
  return { nodes, cables, marks };
}

function endName(cable, side) {
  return cable.ends[side].name + (cable.ports[side] === null ? "" : ` port ${cable.ports[side]}`);
}

const plainly = (text) => text.toLowerCase().replace(/\s+/g, " ");

// Each end as the table writes it. A host's port, `mlx5_0:1, rail 0`, also goes by either half, as findings write it.
function searchNames(cable) {
  cable.searchNames ??= [0, 1].flatMap((side) => {
    const { name, tier } = cable.ends[side];
    const halves = tier === 0 ? cable.ports[side].split(", ") : [];
    return [endName(cable, side), ...halves.flatMap((half) => [`${name} ${half}`, `${name} port ${half}`])].map(plainly);
  });
  return cable.searchNames;
}

function resultName(cable, side) {
  const result = cable.results[side];
  if (cable.state === "missing") return "-";
  return result === null ? "not tested" : result === true ? "moved traffic" : `${spell(result)}%`;
}

function describeCable(cable) {
  const results = [...new Set([0, 1].map((side) => resultName(cable, side)))];
  const measured = results.length > 1 ? `${results[0]} forwards, ${results[1]} backwards` : results[0];
  const marks = cable.marks.map((mark) => `, ${mark.blames ? "blamed" : "named"} by finding ${mark.number}`).join("");
  return `${endName(cable, 0)} to ${endName(cable, 1)}: ${cable.state === "missing" ? CABLE_STATES.missing : measured}${marks}`;
}

function gather(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// A few cables one by one. Of many, how many are in each state, and the worst that stand out.
function describeCables(cables) {
  const sorted = [...cables].sort(worstFirst);
  if (cables.length <= 4) return sorted.map(describeCable).join("\n");
  const tally = [...gather(sorted, (cable) => cable.state)].map(([state, same]) => `${counted(same.length, "cable")}: ${CABLE_STATES[state]}`);
  return [...tally, ...sorted.slice(0, 3).filter((cable) => standsOut(cable.state)).map(describeCable)].join("\n");
}
