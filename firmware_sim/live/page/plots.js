// The chromaticity plane and the histogram.
import { byId } from "./dom.js";

const AXES = "#595959";
const CHANNELS = { R: "#d02020", G: "#168a2c", B: "#1f55d6" };

function blankPen(canvas) {
  const pen = canvas.getContext("2d");
  pen.clearRect(0, 0, canvas.width, canvas.height);
  const font = "22px system-ui, sans-serif";
  return Object.assign(pen, { font, fillStyle: AXES, lineWidth: 2, textBaseline: "middle", textAlign: "center" });
}

export function drawPlane({ thousandths, colours, steps }, categories) {
  const canvas = byId("plane");
  const pen = blankPen(canvas);
  const corners = categories.flatMap((category) => category.ellipses.flat());
  const reach = [0, 1].map((axis) => 1.05 * Math.max(1.8, ...corners.map((point) => point[axis])));
  const [left, bottom] = [64, canvas.height - 60];
  const place = ([red, blue]) => [left + (red / reach[0]) * (canvas.width - left), bottom * (1 - blue / reach[1])];
  const line = (points, colour, dashes = []) => {
    pen.strokeStyle = colour;
    pen.setLineDash(dashes);
    pen.beginPath();
    for (const point of points) pen.lineTo(...place(point));
    pen.stroke();
  };
  const dot = (point, radius, colour) => {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc(...place(point), radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  };

  for (let tick = 0; tick < reach[0] - 0.1; tick += 0.5) pen.fillText(tick, place([tick, 0])[0], bottom + 18);
  for (let tick = 0.5; tick < reach[1] - 0.1; tick += 0.5) pen.fillText(tick, left - 26, place([0, tick])[1]);
  pen.fillText("R/G in linear sRGB", (left + canvas.width) / 2, bottom + 46);
  pen.fillText("B/G", left + 28, 14);
  line([[0, reach[1]], [0, 0], [reach[0], 0]], AXES);

  pen.save();
  pen.beginPath();
  pen.rect(left, 0, canvas.width, bottom);
  pen.clip();
  colours.forEach((colour, i) => {
    pen.fillStyle = `#${colour.toString(16).padStart(6, "0")}`;
    const [x, y] = place([thousandths[2 * i] / 1000, thousandths[2 * i + 1] / 1000]);
    pen.fillRect(x - 2, y - 2, 5, 5);
  });
  pen.textAlign = "right";
  categories.forEach(({ name, colour, ellipses }, i) => {
    ellipses.forEach((points, isWider) => line(points, colour, isWider ? [8, 6] : []));
    pen.fillStyle = colour;
    pen.fillText(name, canvas.width - 8, 14 + 28 * i);
  });
  line([[0.95, 1], [1.05, 1]], "#000");
  line([[1, 0.94], [1, 1.06]], "#000");
  for (const [before, after] of steps) {
    line([before, after], "crimson");
    dot(before, 7, "#fff");
    dot(after, 4, "crimson");
  }
  pen.restore();
}

export function drawHistogram({ stops, counts }) {
  const canvas = byId("histogram");
  const pen = blankPen(canvas);
  const [left, width, bottom] = [24, canvas.width - 48, canvas.height - 60];
  // The two ends hold all that lies beyond them, and would flatten the rest.
  const tallest = 1.05 * Math.max(1, ...counts.flatMap((channel) => channel.slice(1, -1)));
  for (let stop = 0; stop <= stops; stop += 2) pen.fillText(stop - stops, left + (width * stop) / stops, bottom + 18);
  pen.fillText("stops from the white level", left + width / 2, bottom + 46);
  pen.fillRect(left, bottom, width, 2);
  Object.entries(CHANNELS).forEach(([name, colour], channel) => {
    const outline = new Path2D(`M ${left} ${bottom}`);
    counts[channel].forEach((count, bin, { length }) => {
      const y = bottom - (bottom - 2) * Math.min(count / tallest, 1);
      for (const edge of [bin, bin + 1]) outline.lineTo(left + (width * edge) / length, y);
    });
    outline.lineTo(left + width, bottom);
    Object.assign(pen, { strokeStyle: colour, fillStyle: `${colour}28` });
    pen.fill(outline);
    pen.stroke(outline);
    pen.fillStyle = colour;
    pen.fillText(name, left + 30 + 26 * channel, 16);
  });
}
