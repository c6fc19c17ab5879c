// The colours of modes.

const PALETTE = [
  "#5aa9e6",
  "#e8a33c",
  "#7fc97f",
  "#e5736a",
  "#b48ee8",
  "#56c7c0",
  "#d9cf7a",
  "#e08ac0",
  "#9aa7b8",
  "#b5835a",
];
// Beside a map that colours some modes, the others are muted, so that none is taken for one of those.
const MUTED = ["#8b8f98", "#5f7470", "#7a6a5c", "#66688a", "#7d6474", "#6f7a55"];

/**
 * A function from a mode's path to its colour, and the name that goes with that. A mode that the map's legend names
 * has the map's colour, and so have the modes inside it.
 */
export function modeColours(paths, legend) {
  const onMap = new Map(legend);
  const namedPart = (path) => path.split("/").find((part) => onMap.has(part));
  const leaves = paths.filter((path) => !paths.some((other) => other.startsWith(`${path}/`)));
  const others = [...new Set([...leaves, ...paths])].filter((path) => !namedPart(path));
  const palette = others.length < paths.length ? MUTED : PALETTE;
  return (path) => {
    const [part, rank] = [namedPart(path), others.indexOf(path)];
    if (part) return { name: part, colour: onMap.get(part) };
    return { name: path, colour: palette[rank] ?? `hsl(${(rank * 137) % 360} 35% ${45 + (rank % 3) * 10}%)` };
  };
}
