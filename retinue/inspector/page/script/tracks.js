// A track is a list of [tick, value], in order. Each value holds from its tick until the next.

/** The index of the last item whose tick is not after `tick`, or -1. */
export function indexAt(track, tick) {
  let [low, high] = [0, track.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (track[middle][0] <= tick) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export const valueAt = (track, tick) => track[indexAt(track, tick)]?.[1];

/** The value of each of several named tracks. */
export function valuesAt(tracks, tick) {
  return Object.fromEntries(Object.entries(tracks).map(([name, track]) => [name, valueAt(track, tick)]));
}
