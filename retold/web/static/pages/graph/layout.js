// Places nodes, the same way each time: edges pull, nodes push, and a weak pull keeps the islands together.

const ROUNDS = 260;
const EDGE_LENGTH = 135;
const ELBOW_ROOM = 85;
const REPULSION = 620;
const GRAVITY = [0.035, 0.075]; // along the screen's longer side, and its shorter one
const FRICTION = 0.6;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));

/** Starts neighbours next to each other, which spares most crossings. */
function seed(nodes) {
  const placed = new Set();
  const place = (node, x, y) => placed.add(Object.assign(node, { x, y, vx: 0, vy: 0 }));
  let islands = 0;
  for (const root of nodes.toSorted((a, b) => !!b.isFocus - !!a.isFocus || b.edges.length - a.edges.length)) {
    if (placed.has(root)) continue;
    const [radius, angle] = [2 * EDGE_LENGTH * Math.sqrt(islands), islands * GOLDEN_ANGLE];
    place(root, radius * Math.cos(angle), radius * Math.sin(angle));
    islands += 1;
    const queue = [[root, angle, 2 * Math.PI]];
    for (const [node, from, sector] of queue) {
      const next = [...new Set(node.edges.flatMap(({ source, target }) => [source, target]))].filter(
        (each) => !placed.has(each),
      );
      next.forEach((child, index) => {
        const share = sector / next.length;
        const toward = from + share * (index + 0.5);
        place(child, node.x + EDGE_LENGTH * Math.cos(toward), node.y + EDGE_LENGTH * Math.sin(toward));
        queue.push([child, from + share * index, share]);
      });
    }
  }
}

function push(nodes, heat) {
  for (let i = 0; i < nodes.length; i += 1) {
    for (let j = 0; j < i; j += 1) {
      const a = nodes[i];
      const b = nodes[j];
      const dx = a.x - b.x || 1;
      const dy = a.y - b.y;
      const distance = Math.sqrt(dx * dx + dy * dy);
      const crowding = Math.max(0, ELBOW_ROOM / distance - 1) / 3; // it doesn't cool, so names end up apart
      const force = (REPULSION * heat) / Math.max(400, distance * distance) + crowding;
      a.vx += dx * force;
      a.vy += dy * force;
      b.vx -= dx * force;
      b.vy -= dy * force;
    }
  }
}

function pull({ source, target }, heat) {
  const [dx, dy] = [target.x - source.x, target.y - source.y];
  const [ofSource, ofTarget] = [source.edges.length, target.edges.length];
  const length = source.relation ? EDGE_LENGTH * 0.7 : EDGE_LENGTH;
  const force =
    ((1 - length / (Math.hypot(dx, dy) || 1)) * heat) / Math.min(ofSource, ofTarget) / (ofSource + ofTarget);
  source.vx += dx * force * ofTarget; // the better connected end moves less
  source.vy += dy * force * ofTarget;
  target.vx -= dx * force * ofSource;
  target.vy -= dy * force * ofSource;
}

/** Gives each node an `x` and a `y`. */
export function arrange(graph, isTall) {
  const [pullX, pullY] = isTall ? GRAVITY.toReversed() : GRAVITY;
  seed(graph.nodes);
  for (let round = 0; round < ROUNDS; round += 1) {
    const heat = 0.005 ** (round / ROUNDS);
    push(graph.nodes, heat);
    graph.edges.forEach((edge) => pull(edge, heat));
    for (const node of graph.nodes) {
      node.vx = (node.vx - node.x * pullX * heat) * FRICTION;
      node.vy = (node.vy - node.y * pullY * heat) * FRICTION;
      node.x += node.vx;
      node.y += node.vy;
    }
  }
  return graph;
}
