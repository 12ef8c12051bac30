// Text from the server only ever becomes text nodes. What has not changed is left alone, so it can be selected.
export const byId = (id) => document.getElementById(id);

export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function fillTable(id, rows) {
  const body = byId(id).tBodies[0];
  while (body.rows.length > rows.length) body.deleteRow(-1);
  rows.forEach((texts, i) => {
    const row = body.rows[i] ?? body.insertRow();
    texts.forEach((text, j) => {
      const cell = row.cells[j] ?? row.insertCell();
      if (cell.textContent !== text) cell.textContent = cell.title = text; // a long one is cut short
    });
  });
}

export function fillList(id, lines) {
  const list = byId(id);
  if (list.textContent !== lines.join("")) list.replaceChildren(...lines.map((line) => element("li", line)));
}
