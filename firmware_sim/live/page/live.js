// Follows the server's status, and starts afresh whenever another run answers at this address.
import { Controls } from "./controls.js";
import { byId, setText } from "./dom.js";
import { Frames } from "./frames.js";
import { ask, sleep } from "./server.js";
import { listSnapshots } from "./snapshots.js";
import { StatusBar, hasEnded } from "./status.js";

let run = null;
let frames = null;
const bar = new StatusBar();
const controls = new Controls(bar, () => frames);

function start(setup) {
  frames?.end();
  [run, frames] = [setup.run, new Frames(setup)];
  setText(byId("source"), setup.source);
  setText(byId("folder"), setup.folder);
  controls.offer(setup);
}

function draw() {
  bar.draw(frames);
  controls.draw();
}

setInterval(draw, 100); // also while nothing is heard
for (;;) {
  try {
    const status = await ask("status");
    if (status.run !== run) start(await ask("setup"));
    bar.hear(status);
    if (hasEnded(status)) await frames.end(status.last_state);
    else listSnapshots(status);
  } catch {
    bar.lose();
  }
  draw();
  if (bar.isSilent || hasEnded(bar.latest)) await sleep(500);
}
