// Fetches the frames of a run, and draws each whole.
import { byId, fillList, fillTable, setText } from "./dom.js";
import { decodePictures, drawPictures } from "./pictures.js";
import { drawHistogram, drawPlane } from "./plots.js";
import { ask, sleep } from "./server.js";

export class Frames {
  shown = null; // the serial of the frame on the screen
  shownAt = performance.now();
  #setup;
  #held = null;
  #isOver = false;

  constructor(setup) {
    this.#setup = setup;
    for (const [id, text] of Object.entries(setup.longest_captions)) byId(`${id}-caption`).dataset.longest = text;
    byId("pull-map").parentElement.hidden = !setup.has_pull_map;
    this.#follow();
  }

  // Keeps the frame on the screen, and so among those that the server holds, until `work` is done.
  hold(work) {
    const held = work.finally(() => {
      if (this.#held === held) this.#held = null;
    });
    this.#held = held;
  }

  get isHeld() {
    return this.#held !== null;
  }

  async end(lastState) {
    this.#isOver = true;
    if (lastState) this.#draw(lastState, await decodePictures(lastState));
  }

  // The next frame is fetched while this one is drawn: one after the other, they can take over a period.
  async #follow() {
    for (let state = null, after = null; !this.#isOver; after = state?.serial ?? after) {
      const next = ask(after === null ? "state" : `state/${after}`).catch(() => sleep(500));
      if (state) await this.#show(state);
      await new Promise(requestAnimationFrame); // a hidden tab stops here, and asks for no more frames
      state = await next;
    }
  }

  async #show(state) {
    const bitmaps = await decodePictures(state);
    while (this.#held) await this.#held;
    if (!this.#isOver) this.#draw(state, bitmaps);
  }

  #draw(state, bitmaps) {
    drawPictures(bitmaps);
    drawPlane(state.plane, this.#setup.categories);
    drawHistogram(state.histogram);
    for (const [id, rows] of Object.entries(state.tables)) fillTable(id, rows);
    for (const [id, text] of Object.entries(state.captions)) setText(byId(`${id}-caption`).firstChild, text);
    setText(byId("file"), state.file);
    fillList("warnings", state.warnings);
    [this.shown, this.shownAt] = [state.serial, performance.now()];
  }
}
