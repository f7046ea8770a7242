// Lists that change while they are read. Each is one tab stop, and the arrow keys move within it.

import {find} from "./dom.js";

const CONTROLS = "a, button:enabled, summary";
const states = new WeakMap();

const controlsOf = (within) => [...within.querySelectorAll(CONTROLS)];
const usableRows = (list) => [...list.children].filter((row) => !row.inert && find(CONTROLS, row));

function setStop(state, control) {
  if (state.stop) state.stop.tabIndex = -1;
  state.stop = control;
  if (control) control.tabIndex = 0;
}

function move(list, event) {
  const rows = usableRows(list);
  const row = [...list.children].find((each) => each.contains(event.target));
  const beside = row ? controlsOf(row) : [];
  const at = beside.indexOf(event.target);
  const isBelow = (each) =>
    !row || row.compareDocumentPosition(each) & Node.DOCUMENT_POSITION_FOLLOWING;
  const next = {
    ArrowDown: rows.find(isBelow),
    ArrowUp: rows.findLast((each) => each !== row && !isBelow(each)),
    Home: rows[0],
    End: rows.at(-1),
  }[event.key];
  const control = next ? find(CONTROLS, next)
    : {ArrowLeft: beside[at - 1], ArrowRight: beside[at + 1]}[event.key];

  if (!control) return;
  event.preventDefault();
  control.focus();
}

function stateOf(list) {
  if (states.has(list)) return states.get(list);
  const state = {rows: new Map(), stop: null};

  states.set(list, state);
  list.addEventListener("keydown", (event) => move(list, event));
  list.addEventListener("focusin", ({target}) => target.matches(CONTROLS) && setStop(state, target));
  return state;
}

function redraw(old, fresh) {
  for (const control of controlsOf(fresh)) control.tabIndex = -1;
  if (old?.isEqualNode(fresh)) return old;
  old?.replaceWith(fresh);
  return fresh;
}

// Never onto another action, which a second Enter would then set off.
function restoreFocus(list, row, control) {
  const target = control ?? (row && !row.inert ? row : list);

  if (!control) target.tabIndex = -1;
  target.focus({preventScroll: true});
}

// Makes the list show `items`, and leaves alone the rows that have not changed.
//
// The runtime decides what enters some lists, and could slide its own row under a click that was
// meant for another. So while a `steady` list is under the pointer, its rows keep their places:
// new ones go last, and those that are gone stay, disabled.
export function showList(list, items, key, draw, {steady = false} = {}) {
  const state = stateOf(list);
  const {rows: before, stop} = state;
  const hadFocus = list !== document.activeElement && list.contains(document.activeElement);
  const held = hadFocus ? document.activeElement : stop;
  const [heldId] = [...before].find(([, row]) => row.contains(held)) ?? [];
  const rows = new Map(steady && list.matches(":hover") ? before : []);
  const current = new Map(items.map((item) => [key(item), item]));

  setStop(state, null);
  for (const [id, item] of current) rows.set(id, redraw(before.get(id), draw(item)));
  for (const [id, row] of before) {
    if (!rows.has(id)) row.remove();
    else if (!current.has(id)) row.inert = true;
  }
  [...rows.values()].forEach((row, index) => {
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
  });
  state.rows = rows;

  const nameOf = (control) => control.ariaLabel ?? control.href ?? control.tagName;
  const same = current.has(heldId)
    ? controlsOf(rows.get(heldId)).find((control) => nameOf(control) === nameOf(held)) : undefined;
  const [first] = usableRows(list);

  setStop(state, same ?? (first && find(CONTROLS, first)));
  if (hadFocus) restoreFocus(list, rows.get(heldId), same);
}
