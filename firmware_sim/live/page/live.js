// Text from the server only ever becomes text nodes.
const byId = (id) => document.getElementById(id);
const element = (tag, ...children) => {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
};

let pressesUnderWay = 0;
let pressesDone = 0;

async function ask(path, method = "GET") {
  const response = await fetch(path, { method });
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? null : response.json();
}

function say(id, isProblem, ...parts) {
  byId(id).classList.toggle("problem", isProblem);
  byId(id).replaceChildren(...parts);
}

async function press(control, path, describe = () => []) {
  pressesUnderWay++;
  control.disabled = true;
  say("reply", false, "Working…");
  try {
    say("reply", false, ...describe(await ask(path, "POST")));
  } catch (error) {
    say("reply", true, error.message);
  }
  control.disabled = false;
  pressesUnderWay--;
  pressesDone++;
}

function link({ name, path }) {
  return Object.assign(element("a", path), { href: `snapshots/${encodeURIComponent(name)}` });
}

// Cells are kept, so that a number can be selected while the others change.
function fill(id, rows) {
  const body = byId(id).tBodies[0];
  while (body.rows.length > rows.length) body.deleteRow(-1);
  rows.forEach((texts, i) => {
    const row = body.rows[i] ?? body.insertRow();
    texts.forEach((text, j) => {
      const cell = row.cells[j] ?? row.insertCell();
      if (cell.textContent !== text) cell.textContent = text;
    });
  });
}

function drawPlane({ thousandths, colours, steps }, categories) {
  const canvas = byId("plane");
  const pen = canvas.getContext("2d");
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

  pen.clearRect(0, 0, canvas.width, canvas.height);
  Object.assign(pen, { font: "22px system-ui, sans-serif", lineWidth: 2, textBaseline: "middle", textAlign: "center" });
  pen.fillStyle = "#595959";
  for (let tick = 0; tick < reach[0] - 0.1; tick += 0.5) pen.fillText(tick, place([tick, 0])[0], bottom + 18);
  for (let tick = 0.5; tick < reach[1] - 0.1; tick += 0.5) pen.fillText(tick, left - 26, place([0, tick])[1]);
  pen.fillText("R/G in linear sRGB", (left + canvas.width) / 2, bottom + 46);
  pen.fillText("B/G", left + 28, 14);
  line([[0, reach[1]], [0, 0], [reach[0], 0]], "#595959");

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
async function drawPictures(state) {
  const bitmaps = await Promise.all([state.grey, state.refined, state.segments, state.pull_map].map(decode));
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

// Left alone while they are the same, so that a line can be selected.
function listWarnings(warnings) {
  const list = byId("warnings");
  if (list.textContent !== warnings.join("")) list.replaceChildren(...warnings.map((line) => element("li", line)));
}

async function show(state, setup) {
  await drawPictures(state);
  drawPlane(state.plane, setup.categories);
  fill("facts", state.facts);
  fill("pulls", state.pulls);
  fill("stages", state.stages);
  listWarnings(state.warnings);
  if (byId("status").textContent !== "Live") say("status", false, "Live");
  await new Promise(requestAnimationFrame); // a hidden tab stops here, and asks for nothing more
}

async function stateAfter(last) {
  const pressesBefore = pressesDone;
  const state = await ask(last ? `state/${last.index}` : "state");
  // A state that crossed a press would set the control back.
  if (state && !pressesUnderWay && pressesBefore === pressesDone) {
    if (byId("estimator").value !== state.estimator) byId("estimator").value = state.estimator;
    byId("lock").checked = state.locked;
  }
  return state;
}

async function follow() {
  const setup = await ask("setup");
  byId("source").textContent = setup.source;
  byId("pull-caption").textContent = setup.pull_caption;
  byId("pull-caption").parentElement.hidden = !setup.pull_caption;
  byId("estimator").replaceChildren(...setup.estimators.map((name) => new Option(name, name)));
  // The next frame is fetched while this one is drawn: one after the other, they can take over a period.
  for (let state = null; ; ) [state] = await Promise.all([stateAfter(state), state && show(state, setup)]);
}

byId("estimator").onchange = ({ target }) => press(target, `estimator?name=${encodeURIComponent(target.value)}`);
byId("lock").onchange = ({ target }) => press(target, target.checked ? "lock" : "unlock");
byId("snapshot").onclick = ({ target }) => press(target, "snapshot", ({ files }) => ["Saved", ...files.map(link)]);

for (;;) {
  await follow().catch(() => say("status", true, "Stopped: the server does not answer. Its terminal says why."));
  await new Promise((resume) => setTimeout(resume, 1000));
}
