// What the page says of the run. The server's word counts only while it answers and its frames arrive.
import { byId, setText } from "./dom.js";

const PATIENCE_MS = 700;

export const hasEnded = (status) => ["finished", "failed"].includes(status?.kind);

export class StatusBar {
  latest = null;
  #heardAt = performance.now();
  #isGone = false;
  #backAt = -Infinity; // when the server last broke a silence
  #behindSince = null; // since when the server has had a frame that is not on the screen

  hear(status) {
    if (this.isSilent) this.#backAt = performance.now();
    if (status.run !== this.latest?.run || status.time >= this.latest.time) this.latest = status;
    [this.#heardAt, this.#isGone] = [performance.now(), false];
  }

  lose() {
    this.#isGone = true;
  }

  get isSilent() {
    return this.#isGone || performance.now() - this.#heardAt > PATIENCE_MS;
  }

  draw(frames) {
    const { kind, text, advice = "", rate = "" } = this.#truth(frames);
    document.body.dataset.kind = kind;
    setText(byId("status"), text);
    setText(byId("rate"), rate);
    setText(byId("advice"), advice);
  }

  #truth(frames) {
    const [status, now] = [this.latest, performance.now()];
    const stalled = (cause, advice) => {
      const seconds = Math.max(Math.round((now - (frames?.shownAt ?? 0)) / 1000), 1);
      return { kind: "stalled", text: `No frame for ${seconds} s: ${cause}`, advice };
    };
    if (hasEnded(status)) return status;
    if (this.isSilent) {
      const why = this.#isGone ? "It has stopped, or cannot be reached." : "It is suspended or busy, or the network is down.";
      return stalled("the server does not answer", `${why} See its terminal. This page goes on when it is back.`);
    }
    if (status?.kind === "stalled") {
      // A server that was suspended finds its frame overdue, through no fault of the camera or the files.
      return now - this.#backAt < PATIENCE_MS ? stalled("the server was away", "It answers again.") : status;
    }
    if ((frames?.shown ?? null) === null) return { kind: "starting", text: "Waiting for the first frame" };
    const isBehind = status.serial > frames.shown && !document.hidden;
    this.#behindSince = isBehind ? Math.max(this.#behindSince ?? now, frames.shownAt) : null;
    if (isBehind && now - this.#behindSince > PATIENCE_MS) {
      if (frames.isHeld) return { kind: "paused", text: "Holding this frame until its snapshot is saved" };
      return stalled("the pictures are slow to arrive", "The run goes on. The network or one of the machines is busy.");
    }
    return status;
  }
}
