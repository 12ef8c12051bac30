// The controls. None is ever disabled, which would take the keyboard's focus from it: presses wait in turn.
import { byId, setText } from "./dom.js";
import { Refusal, ask } from "./server.js";
import { hasEnded } from "./status.js";

const REPLY_MS = 5000;
const REFUSAL_MS = 15000;
const NOT_ANSWERED = "The server does not answer, so nothing was changed.";
const NOT_YET_ANSWERED = "The server has not answered yet. The change is made if it comes back.";

export class Controls {
  #bar;
  #queue = Promise.resolve();
  #waiting = 0;
  #refusal = null;
  #timer;

  // `frames` returns the frames of the present run.
  constructor(bar, frames) {
    this.#bar = bar;
    byId("estimator").onchange = ({ target }) => this.#press("estimator", { name: target.value });
    byId("lock").onchange = ({ target }) => this.#press(target.checked ? "lock" : "unlock");
    byId("pause").onclick = () => this.#press(() => (bar.latest?.paused ? "play" : "pause"));
    for (const way of ["back", "next"]) byId(way).onclick = () => this.#press(way);
    byId("snapshot").onclick = () => {
      const shown = frames()?.shown ?? null;
      if (shown === null) this.#reply("No frame has come yet. Try again in a moment.", true);
      else frames().hold(this.#press(`snapshot/${shown}`));
    };
  }

  offer({ estimators, plays_files }) {
    byId("estimator").replaceChildren(...estimators.map((name) => new Option(name, name)));
    byId("playback").hidden = byId("file").hidden = !plays_files;
    this.#reply("");
  }

  // Shows the state that the server last gave, except while a press is being answered.
  draw() {
    const { latest: status, isSilent } = this.#bar;
    if (!isSilent && byId("reply").textContent === NOT_ANSWERED) this.#reply("");
    if (this.#waiting) this.#reply(isSilent ? NOT_YET_ANSWERED : "Working…", isSilent);
    if (!status || (this.#waiting && !isSilent)) return;
    if (byId("estimator").value !== status.estimator) byId("estimator").value = status.estimator;
    byId("lock").checked = status.locked;
    setText(byId("pause"), status.paused ? "Play" : "Pause");
    if (status.refusal && status.refusal !== this.#refusal) this.#reply(status.refusal, true);
    this.#refusal = status.refusal;
  }

  // `path` may be a function, which is called when the press has its turn.
  #press(path, query = {}) {
    this.#waiting++;
    return (this.#queue = this.#queue.then(async () => {
      const reply = await this.#send(path.call?.() ?? path, query);
      this.#waiting--;
      this.#reply(...reply);
      this.draw();
    }));
  }

  async #send(path, query) {
    if (hasEnded(this.#bar.latest)) return ["The run has ended, so nothing was changed."];
    try {
      const status = await ask(path, { method: "POST", ...query });
      this.#bar.hear(status);
      if (path === "estimator") this.#refusal = null; // the same one may come again
      return [status.saved ? `Saved ${status.saved}. It is listed under Snapshots.` : ""];
    } catch (error) {
      if (error instanceof Refusal) return [`Refused: ${error.message}`, true];
      this.#bar.lose();
      return [NOT_ANSWERED, true];
    }
  }

  #reply(text, isProblem = false) {
    setText(byId("reply"), text);
    byId("reply").classList.toggle("problem", isProblem);
    clearTimeout(this.#timer);
    const isLong = isProblem && text !== NOT_ANSWERED;
    if (text) this.#timer = setTimeout(() => this.#reply(""), isLong ? REFUSAL_MS : REPLY_MS);
  }
}
