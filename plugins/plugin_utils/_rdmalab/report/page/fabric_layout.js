"use strict";
// Where each host and switch is drawn. A tier with room has a named box for each. A crowded tier has a small
// square for each, in blocks of those that are cabled together, such as the leaves of a pod. Lines join blocks.

const TIER_NAME_PX = 62;
const TIER_GAP_PX = 110;
const BLOCK_GAP_PX = 6;
const BLOCK_PADDING_PX = 3;
const LEAST_BOX_PX = 54;
const LETTER_PX = 6.6;

function tierName(tier) {
  return ["Hosts", "Leaves", "Spines", "Cores"][tier] ?? `Tier ${tier}`;
}

// Keeps both ends, since names differ at either.
function shortened(name, widthPx) {
  const room = Math.max(3, Math.floor(widthPx / LETTER_PX));
  const head = room >> 1;
  return name.length <= room ? name : `${name.slice(0, head)}…${name.slice(head + 1 - room)}`;
}

// Splits a tier by what the cables between tiers `low` and `high` join it to.
function cabledTogether(nodes, low, high) {
  const firstOf = new Map();
  for (const first of nodes.filter((node) => node.cables.length)) {
    const reached = firstOf.has(first) ? [] : [first];
    for (const node of reached) {
      for (const end of node.cables.flatMap((cable) => cable.ends)) {
        if (end.tier < low || end.tier > high || firstOf.has(end)) continue;
        firstOf.set(end, first);
        reached.push(end);
      }
    }
  }
  return [...gather(nodes, (node) => firstOf.get(node)).values()];
}

function boxes(nodes, widthPx) {
  const longest = Math.max(...nodes.map((node) => node.name.length));
  const width = Math.min(widthPx / nodes.length - BLOCK_GAP_PX, Math.max(LEAST_BOX_PX, 16 + LETTER_PX * longest));
  return nodes.map((node) => ({ nodes: [node], named: true, columns: 1, cell: [width, 26], width, height: 26 }));
}

// The largest squares that fit, in the fewest rows.
function squares(groups, widthPx) {
  const blocksOf = (pitch, rows) =>
    groups.map((nodes) => {
      const columns = Math.ceil(nodes.length / rows);
      const [width, height] = [columns, Math.ceil(nodes.length / columns)].map((count) => count * pitch + 2 * BLOCK_PADDING_PX);
      return { nodes, columns, cell: [pitch, pitch], width, height };
    });
  for (let pitch = 22; ; pitch -= 2) {
    for (let rows = 1; rows * pitch <= 84 || pitch <= 8; rows++) {
      const blocks = blocksOf(pitch, rows);
      if (blocks.reduce((sum, block) => sum + block.width + BLOCK_GAP_PX, 0) <= widthPx) return blocks;
    }
  }
}

function tierBlocks(nodes, tier, widthPx) {
  if (nodes.length * LEAST_BOX_PX <= widthPx) return boxes(nodes, widthPx);
  // Hosts and leaves go by the spines above them, and higher switches by the tier below them.
  const groups = tier < 2 ? cabledTogether(nodes, tier, 2) : cabledTogether(nodes, tier - 1, tier);
  return squares(groups.length * 24 <= widthPx ? groups : [nodes], widthPx);
}

// Gives each node its `block`, and its rectangle. The highest tier comes first.
function layOutFabric(fabric, widthPx) {
  const room = widthPx - TIER_NAME_PX;
  const tiers = [];
  let top = 28;
  for (const [tier, nodes] of [...gather(fabric.nodes, (node) => node.tier)].sort(([a], [b]) => b - a)) {
    const blocks = tierBlocks(nodes, tier, room);
    const height = Math.max(...blocks.map((block) => block.height));
    const gap = (room - blocks.reduce((sum, block) => sum + block.width, 0)) / blocks.length;
    let left = TIER_NAME_PX + gap / 2;
    for (const block of blocks) {
      Object.assign(block, { x: left, y: top + (height - block.height) / 2, tier });
      const [padding, margin] = block.named ? [0, 0] : [BLOCK_PADDING_PX, 1];
      block.nodes.forEach((node, index) => Object.assign(node, {
        block,
        x: block.x + padding + margin + (index % block.columns) * block.cell[0],
        y: block.y + padding + margin + Math.floor(index / block.columns) * block.cell[1],
        width: block.cell[0] - 2 * margin,
        height: block.cell[1] - 2 * margin,
      }));
      left += block.width + gap;
    }
    tiers.push({ name: tierName(tier), count: nodes.length, middle: top + height / 2, blocks });
    top += height + TIER_GAP_PX;
  }
  return { tiers, height: top - TIER_GAP_PX + 28 };
}

// The line between two nodes or blocks, and a function that gives the point at a share of its length.
function lineBetween(a, b) {
  const [low, high] = a.tier <= b.tier ? [a, b] : [b, a];
  const inset = (one) => (one.block && !one.block.named ? one.height / 2 : 0); // A square is met in its middle.
  const [x1, y1, x2] = [low.x + low.width / 2, low.y + inset(low), high.x + high.width / 2];
  if (low.tier === high.tier) {
    const y2 = high.y + inset(high);
    const peak = Math.min(y1, y2) - 22;
    return { path: `M${x1} ${y1}C${x1 - 12} ${peak} ${x2 + 12} ${peak} ${x2} ${y2}`, at: () => [(x1 + x2) / 2, peak + 6] };
  }
  const y2 = high.y + high.height - inset(high);
  return { path: `M${x1} ${y1}L${x2} ${y2}`, at: (share) => [x1 + share * (x2 - x1), y1 + share * (y2 - y1)] };
}
