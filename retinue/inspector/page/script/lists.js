// Long lists, a page at a time. Each says how much more there is.

import { link, move } from "address.js";
import { element, number, withAttributes } from "dom.js";
import { indexAt } from "tracks.js";

const turned = new Map();

/**
 * The range of a list to show, and the buttons that turn its pages. It begins at `home`, until the user turns a page,
 * and goes back there when `occasion` changes.
 */
export function pageOf(name, length, size, { home = 0, occasion = "" } = {}) {
  if (turned.get(name)?.occasion !== occasion) turned.set(name, { occasion, start: null });
  const page = turned.get(name);
  const start = Math.max(Math.min(page.start ?? home, length - size), 0);
  const end = Math.min(start + size, length);
  const turn = (label, words, to, canTurn) => {
    const button = withAttributes(element("button", label), { "aria-label": words, "aria-disabled": !canTurn });
    button.onclick = () => {
      page.start = to;
      move({});
    };
    return button;
  };
  const pager = element(
    "div.pager",
    turn("‹", "Previous page", start - size, start > 0),
    turn("›", "Next page", end, end < length),
    `${number(start + 1)} to ${number(end)} of ${number(length)}`,
  );
  return { start, end, pager: length > size && pager };
}

export function paged(name, items, size, draw, options) {
  const { start, end, pager } = pageOf(name, items.length, size, options);
  return element("div", element("div", items.slice(start, end).map(draw)), pager);
}

/** Items that begin with a tick, around the present one. `words` gives an item's children. */
export function chronicle(name, items, size, { tick, about }, words) {
  const latest = indexAt(items, tick);
  const firstOfLatest = indexAt(items, (items[latest]?.[0] ?? 0) - 1) + 1;
  const home = Math.min(latest - (size >> 1), firstOfLatest);
  const draw = (item) => {
    const when = item[0] > tick ? "future" : item[0] === items[latest][0] ? "now" : "";
    return link(`a.entry.${when}`, { tick: item[0] }, element("span", String(item[0])), element("span", words(item)));
  };
  return paged(name, items, size, draw, { home, occasion: `${latest} of ${about}` });
}
