// The map: the last frame that the game recorded, with zooming, dragging and picking.

import { move, parts, showing, visit } from "address.js";
import { byId, element, swatch, update } from "dom.js";
import { centre, label, outline, paint, ring } from "shapes.js";
import { indexAt } from "tracks.js";

const MOST_ZOOM = 64;
const TALLEST = 0.6;
// In screen pixels: how far beside a shape a click may fall, and how far it may slip before it is a drag.
const REACH = 4;
const [SELECTED, CONCERNED] = ["#ffffff", "#ffd27a"];

const canvas = byId("map");
const pen = canvas.getContext("2d");
const camera = { zoom: 1, centre: null, draggedTo: null, selection: "", pixel: 1 };
let pickable = [];
let painted = {};

export function setUpMap() {
  let press = null;
  canvas.onpointerdown = (event) => {
    press = { x: event.clientX, y: event.clientY, centre: camera.centre, isDrag: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => (press ? drag(press, event) : hover(event));
  canvas.onpointercancel = () => (press = null);
  canvas.onpointerup = (event) => {
    const subjects = press && !press.isDrag && shapeUnder(event)?.subjects;
    press = null;
    if (subjects) visit(Object.assign({}, ...subjects.map(showing)));
  };
  byId("zoom-in").onclick = () => zoom(2);
  byId("zoom-out").onclick = () => zoom(1 / 2);
}

export function zoom(factor) {
  camera.zoom = Math.min(Math.max(camera.zoom * factor, 1), MOST_ZOOM);
  move({});
}

/** `selected` and `concerned` are subjects to ring. Returns the frame's legend. */
export function showMap(pictures, tick, selected, concerned) {
  const [taken, frame] = pictures.frames[indexAt(pictures.frames, tick)] ?? [];
  byId("map-section").hidden = !frame;
  if (!frame) return [];
  // A crowd takes long to paint, and its frames are far apart.
  const view = JSON.stringify([selected, concerned, camera.zoom, camera.draggedTo, canvas.clientWidth, innerHeight]);
  if (painted.frame !== frame || painted.view !== view) {
    const shapes = pictures.backdrops[frame.backdrop].concat(frame.shapes).map((number) => pictures.shapes[number]);
    painted = { frame, view, unlabelled: paintFrame(frame, shapes, selected, concerned) };
  }
  const when = taken === 0 ? "the start" : `the end of tick ${taken}`;
  const remarks = [
    taken === tick ? `At ${when}.` : `The last frame is from ${when}.`,
    painted.unlabelled > 0 && " Zoom in for more labels.",
  ];
  update(byId("caption"), [element("div", frame.caption), element("div.dim", remarks)]);
  update(
    byId("map-legend"),
    frame.legend.map(([name, colour]) => element("span", swatch(colour), name)),
  );
  return frame.legend;
}

/** Returns how many labels there was no room for. */
function paintFrame(frame, shapes, selected, concerned) {
  pickable = shapes.filter((shape) => shape.subjects);
  const shapesOf = (subjects) => pickable.filter((shape) => shape.subjects.some((subject) => subjects.has(subject)));
  aim(frame, selected, selected.flatMap((subject) => shapesOf(new Set([subject])))[0]);
  paint(pen, shapes, camera.pixel);
  for (const shape of shapesOf(new Set(concerned))) ring(pen, shape, camera.pixel, CONCERNED);
  for (const shape of shapesOf(new Set(selected))) ring(pen, shape, camera.pixel, SELECTED);
  return label(pen, shapes, camera.pixel);
}

/** Zoomed in, it keeps the selected shape in the middle, until the user drags the map. */
function aim(frame, selected, target) {
  if (camera.selection !== String(selected)) Object.assign(camera, { selection: String(selected), draggedTo: null });
  const width = canvas.clientWidth;
  const height = Math.ceil(Math.min((width * frame.height) / frame.width, innerHeight * TALLEST));
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  camera.pixel = Math.max(frame.width / width, frame.height / height) / camera.zoom;
  const wanted = camera.draggedTo ?? (target && centre(target)) ?? { x: frame.width / 2, y: frame.height / 2 };
  const inside = (at, seen, whole) => (seen >= whole ? whole / 2 : Math.min(Math.max(at, seen / 2), whole - seen / 2));
  const x = inside(wanted.x, width * camera.pixel, frame.width);
  const y = inside(wanted.y, height * camera.pixel, frame.height);
  const scale = devicePixelRatio / camera.pixel;
  pen.setTransform(scale, 0, 0, scale, canvas.width / 2 - x * scale, canvas.height / 2 - y * scale);
  camera.centre = { x, y };
}

function drag(press, event) {
  const [right, down] = [event.clientX - press.x, event.clientY - press.y];
  press.isDrag ||= Math.hypot(right, down) > REACH;
  if (!press.isDrag || camera.zoom === 1) return;
  camera.draggedTo = { x: press.centre.x - right * camera.pixel, y: press.centre.y - down * camera.pixel };
  move({});
}

function hover(event) {
  const subjects = shapeUnder(event)?.subjects ?? [];
  canvas.title = subjects.map((subject) => parts(subject).name).join(", ");
  canvas.style.cursor = subjects.length > 0 ? "pointer" : "";
}

/** The topmost named shape under the pointer, or failing that, one that it only just misses. */
function shapeUnder(event) {
  const point = [event.offsetX * devicePixelRatio, event.offsetY * devicePixelRatio];
  pen.lineWidth = 2 * REACH * camera.pixel;
  return (
    pickable.findLast((shape) => pen.isPointInPath(outline(shape, camera.pixel), ...point)) ??
    pickable.findLast((shape) => pen.isPointInStroke(outline(shape, camera.pixel), ...point))
  );
}
