// The shapes of a frame: their outlines, and painting them on a canvas whose transform is the world's.

const SMALLEST_DOT = 1.5;
const SMALLEST_TEXT = 9;
// Labels are enlarged to be read, but not so far that they would hide the map.
const MOST_ENLARGED = 2.5;
// Where an enlarged label may go to keep clear of another: in its own widths and heights from its place.
const NUDGES = [0, 0.25, -0.25, 0.5, -0.5].flatMap((right) => [0, 0.5, -0.5, 1, -1].map((down) => [right, down]));

/** `pixel` is the size of one in the world's units. */
export function outline(shape, pixel) {
  const path = new Path2D();
  if (shape.kind === "box") path.rect(shape.x, shape.y, shape.width + pixel / 2, shape.height + pixel / 2);
  if (shape.kind === "dot") path.arc(shape.x, shape.y, Math.max(shape.radius, SMALLEST_DOT * pixel), 0, 2 * Math.PI);
  for (const corner of shape.kind === "line" ? [shape.start, shape.end] : (shape.corners ?? [])) path.lineTo(...corner);
  if (shape.kind === "polygon") path.closePath();
  return path;
}

export function centre(shape) {
  if (shape.kind === "box") return { x: shape.x + shape.width / 2, y: shape.y + shape.height / 2 };
  if (shape.kind !== "polygon") return shape;
  const mean = (axis) => shape.corners.reduce((sum, corner) => sum + corner[axis], 0) / shape.corners.length;
  return { x: mean(0), y: mean(1) };
}

/** All but the labels. */
export function paint(pen, shapes, pixel) {
  pen.lineWidth = 1.5 * pixel;
  for (const shape of shapes.filter(({ kind }) => kind !== "label")) {
    pen.fillStyle = pen.strokeStyle = shape.colour;
    if (shape.kind === "line") pen.stroke(outline(shape, pixel));
    else pen.fill(outline(shape, pixel));
  }
}

/** Returns how many labels there was no room for. */
export function label(pen, shapes, pixel) {
  const enlarged = [];
  return shapes.filter((shape) => shape.kind === "label" && shape.text && !write(pen, shape, pixel, enlarged)).length;
}

export function ring(pen, shape, pixel, colour) {
  pen.strokeStyle = colour;
  pen.stroke(outline(shape.kind === "dot" ? { ...shape, radius: shape.radius + 4 * pixel } : shape, pixel));
}

/** In screen pixels, and moved inside the canvas if it would cross the edge. False if it is in view and left out. */
function write(pen, { x, y, text, size, colour }, pixel, enlarged) {
  const { width, height } = pen.canvas;
  const point = new DOMPoint(x, y).matrixTransform(pen.getTransform());
  if (point.x < 0 || point.x > width || point.y < 0 || point.y > height) return true;
  if (size * MOST_ENLARGED < SMALLEST_TEXT * pixel) return false;
  const tall = Math.max(size / pixel, SMALLEST_TEXT) * devicePixelRatio;
  pen.font = `600 ${tall}px system-ui, sans-serif`;
  const wide = Math.min(pen.measureText(text).width, width);
  const places = NUDGES.map(([right, down]) => {
    const left = Math.min(Math.max(point.x + (right - 0.5) * wide, 0), width - wide);
    return new DOMRect(left, Math.min(Math.max(point.y + (down - 0.5) * tall, 0), height - tall), wide, tall);
  });
  const isEnlarged = size < SMALLEST_TEXT * pixel;
  const place = places.find((place) => !isEnlarged || !enlarged.some((other) => overlap(place, other)));
  if (!place) return false;
  if (isEnlarged) enlarged.push(place);
  pen.save();
  pen.resetTransform();
  Object.assign(pen, { fillStyle: colour, textBaseline: "middle" });
  pen.fillText(text, place.left, place.top + tall / 2, wide);
  pen.restore();
  return true;
}

function overlap(one, other) {
  return one.left < other.right && other.left < one.right && one.top < other.bottom && other.top < one.bottom;
}
