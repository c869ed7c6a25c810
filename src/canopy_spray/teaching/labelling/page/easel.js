// The photo, zoomed and panned, with its paint. The server makes the mask from the same strokes.

import { watchGestures } from "./gestures.js";

const COLOURS = { canopy: [0, 229, 255], background: [255, 138, 0], eraser: [0, 0, 0] };
const MOST_PX_A_PIXEL = 8;
const LARGEST_LAYER_PX = 4000; // a tablet allows no canvas of over 16 million pixels

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// A mask of 0, 128 and 255, as base64 PNG, in the brushes' colours.
export async function colouredLayer(base) {
  const mask = Object.assign(new Image(), { src: `data:image/png;base64,${base}` });
  await mask.decode();
  const scale = Math.min(1, LARGEST_LAYER_PX / Math.max(mask.width, mask.height));
  const [width, height] = [mask.width, mask.height].map((side) => Math.ceil(side * scale));
  const pen = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
  pen.imageSmoothingEnabled = false;
  pen.drawImage(mask, 0, 0, width, height);
  const pixels = pen.getImageData(0, 0, width, height);
  const { data } = pixels;
  for (let at = 0; at < data.length; at += 4) {
    if (data[at] > 64 && data[at] < 192) data[at + 3] = 0;
    else data.set(data[at] > 127 ? COLOURS.canopy : COLOURS.background, at);
  }
  pen.putImageData(pixels, 0, 0);
  return pen.canvas;
}

export class Easel {
  frame = null; // has size, strokes, and a layer if there were labels before those
  stroke = null;
  zoom = 1; // at 1 the whole photo fits
  centre = [0.5, 0.5]; // in parts of the photo's width and height, as strokes are

  // `brush()` gives its name and its width on the screen, or null where nothing may be painted.
  constructor(stage, brush, onStroke) {
    this.stage = stage;
    this.canvas = stage.querySelector("canvas");
    const ring = stage.querySelector("#ring");
    watchGestures(this.canvas, {
      begin: (place) => {
        const now = this.frame?.strokes && brush();
        if (!now) return;
        const width = Math.min(now.widthPx / this.box()[2], 1);
        this.stroke = { brush: now.name, width, points: [this.pointAt(place)] };
        this.paint(this.stroke);
      },
      extend: (place) => {
        if (!this.stroke) return;
        this.stroke.points.push(this.pointAt(place));
        this.paint({ ...this.stroke, points: this.stroke.points.slice(-2) });
      },
      keep: () => {
        const { stroke } = this;
        this.stroke = null;
        if (stroke && this.touchesPhoto(stroke)) onStroke(stroke);
        this.draw();
      },
      drop: () => {
        this.stroke = null;
        this.draw();
      },
      hover: (place) => {
        ring.hidden = !(place && brush());
        if (ring.hidden) return;
        const [left, top, width] = [...place, brush().widthPx].map((value) => `${value}px`);
        Object.assign(ring.style, { left, top, width });
      },
      move: (from, to, factor) => this.move(from, to, factor),
    });
    new ResizeObserver(() => this.draw()).observe(stage);
  }

  show(frame) {
    if (frame !== this.frame) Object.assign(this, { frame, stroke: null, zoom: 1 });
    this.draw();
  }

  get room() {
    return [this.stage.clientWidth, this.stage.clientHeight];
  }

  get fittingScale() {
    return Math.min(...this.room.map((side, axis) => side / this.frame.size[axis]));
  }

  // The photo's left, top, width and height on the stage.
  box() {
    const size = this.frame.size.map((side) => side * this.fittingScale * this.zoom);
    return [...this.room.map((side, axis) => side / 2 - this.centre[axis] * size[axis]), ...size];
  }

  pointAt(place) {
    const box = this.box();
    const parts = place.map((at, axis) => (at - box[axis]) / box[axis + 2]);
    return parts.map((part) => Number(clamp(part, -0.9, 1.9).toFixed(5)));
  }

  touchesPhoto({ points }) {
    return points.some((point) => point.every((part) => part >= 0 && part <= 1));
  }

  // What was at `from` comes to `to`, `factor` times as large.
  move(from, to, factor) {
    const point = this.pointAt(from);
    this.zoom = clamp(this.zoom * factor, 1, Math.max(2, MOST_PX_A_PIXEL / this.fittingScale));
    const size = this.box().slice(2);
    this.centre = point.map((part, axis) => part - (to[axis] - this.room[axis] / 2) / size[axis]);
    this.draw();
  }

  // By a factor, and by parts of the stage.
  nudge(factor, shift = [0, 0]) {
    const middle = this.room.map((side) => side / 2);
    this.move(middle, middle.map((at, axis) => at * (1 - 2 * shift[axis])), factor);
  }

  draw() {
    if (!this.frame || !this.room.every(Boolean)) return;
    const margins = this.box().slice(2).map((side, axis) => this.room[axis] / side / 2);
    this.centre = margins.map((edge, axis) =>
      edge < 0.5 ? clamp(this.centre[axis], edge, 1 - edge) : 0.5,
    );
    const [left, top, width, height] = this.box().map((value) => `${value}px`);
    Object.assign(this.stage.querySelector("#sheet").style, { left, top, width, height });
    [this.canvas.width, this.canvas.height] = this.room.map((side) => side * devicePixelRatio);
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.rect(...this.box());
    pen.clip();
    pen.imageSmoothingEnabled = false;
    if (this.frame.layer) pen.drawImage(this.frame.layer, ...this.box());
    for (const stroke of [...(this.frame.strokes ?? []), this.stroke]) if (stroke) this.paint(stroke);
  }

  paint({ brush, width, points }) {
    const pen = this.canvas.getContext("2d");
    const [left, top, across, down] = this.box();
    pen.globalCompositeOperation = brush === "eraser" ? "destination-out" : "source-over";
    pen.strokeStyle = `rgb(${COLOURS[brush]})`;
    pen.lineWidth = width * across;
    pen.lineCap = pen.lineJoin = "round";
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(left + x * across, top + y * down);
    const [x, y] = points.at(-1);
    pen.lineTo(left + x * across + 0.01, top + y * down); // so that a click leaves a dot
    pen.stroke();
  }
}
