// The four pictures of a frame.
import { byId } from "./dom.js";

function decode(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return createImageBitmap(new Blob([bytes]));
}

function paint(id, bitmap) {
  const canvas = byId(id);
  if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  }
  const pen = canvas.getContext("2d");
  pen.drawImage(bitmap, 0, 0);
  return pen;
}

// Bitmaps can be freed at once, while a browser would cache every frame that was an <img>.
export const decodePictures = (state) =>
  Promise.all([state.grey, state.refined, state.segments, state.pull_map].map(decode));

export function drawPictures(bitmaps) {
  const [grey, refined, segments, pulls] = bitmaps;
  paint("pull-map", pulls);
  paint("grey", grey);
  paint("refined", refined);
  const pen = paint("segments", refined);
  pen.globalCompositeOperation = "saturation"; // of black: the backdrop loses its colour
  pen.fillRect(0, 0, refined.width, refined.height);
  pen.globalCompositeOperation = "source-over";
  pen.drawImage(segments, 0, 0, refined.width, refined.height);
  for (const bitmap of bitmaps) bitmap.close();
}
