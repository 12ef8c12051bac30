// The list of the snapshots in the server's folder.
import { byId, element } from "./dom.js";
import { ask } from "./server.js";

let listedStamp = null;
let items = new Map(); // by their entry as JSON

function item({ files, lines = [], command, remarks = [] }) {
  const links = files.map((name) => Object.assign(element("a", name), { href: `snapshots/${name}` }));
  const paragraphs = (texts) => texts.map((text) => element("p", text));
  const commands = command ? [element("code", command)] : [];
  return element("li", element("div", ...links), ...paragraphs(lines), ...commands, ...paragraphs(remarks));
}

// Items that are still there stay where they are, so that a link keeps the keyboard's focus.
function list(entries) {
  const keyed = entries.map((entry) => [JSON.stringify(entry), entry]);
  const now = new Map(keyed.map(([key, entry]) => [key, items.get(key) ?? item(entry)]));
  for (const [key, old] of items) if (!now.has(key)) old.remove();
  const parent = byId("snapshots");
  [...now.values()].forEach((made, i) => made.isConnected || parent.insertBefore(made, parent.children[i] ?? null));
  items = now;
}

export async function listSnapshots({ run, snapshots }) {
  const stamp = `${run} ${snapshots}`;
  if (stamp === listedStamp) return;
  listedStamp = stamp;
  try {
    const answer = await ask("snapshots");
    if (stamp === listedStamp) list(answer.snapshots);
  } catch {
    listedStamp = null; // the next status tries again
  }
}
