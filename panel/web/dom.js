// Building and updating the page. Strings only ever become text nodes.

export const find = (selector, within = document) => within.querySelector(selector);

// el("li.item.wide", {title: "…"}, child, "text", …). Empty children are left out.
export function el(name, ...content) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (content[0]?.constructor === Object) Object.assign(node, content.shift());
  node.append(...content.flat().filter((child) => child || child === 0));
  return node;
}

// Changes nothing if the text is the same, so that a screen reader does not repeat it.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const shown = new WeakMap();

function redraw(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  const controls = (row) => [...row.querySelectorAll("button, summary")];
  const focused = controls(old).indexOf(document.activeElement);
  old.replaceWith(fresh);
  controls(fresh)[focused]?.focus({preventScroll: true});
  return fresh;
}

// Makes the list show `items`, and leaves alone the rows that have not changed.
//
// The runtime decides what enters some lists, and could slide its own row under a click that was
// meant for another. So while a `steady` list is under the pointer, its rows keep their places:
// new ones go last, and those that are gone stay, disabled.
export function showList(list, items, key, draw, {steady = false} = {}) {
  const before = shown.get(list) ?? new Map();
  const hold = steady && list.matches(":hover");
  const rows = new Map(hold ? before : []);
  const current = new Map(items.map((item) => [key(item), item]));

  for (const [id, item] of current)
    rows.set(id, before.has(id) ? redraw(before.get(id), draw(item)) : draw(item));
  for (const [id, row] of before) {
    if (!rows.has(id)) row.remove();
    else if (!current.has(id)) row.inert = true;
  }

  const focused = document.activeElement;
  [...rows.values()].forEach((row, index) => {
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
  });
  if (focused !== document.activeElement) focused.focus({preventScroll: true});
  shown.set(list, rows);
}
