// Buttons that change something: asking first, and saying what came of it.

import {el, find, setText} from "./dom.js";

const TOAST_MS = 6000;
const REST_MS = 2000; // Of a button that has done its work, until the page has caught up.
const WARY_MS = 1000;
let toastTimer;

function toast(text, failed = false) {
  Object.assign(find("#toast"), {textContent: text, className: failed ? "failed" : ""});
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText(find("#toast"), ""), TOAST_MS);
}

export function confirmed(title, consequence, verb) {
  const dialog = find("#confirm");
  setText(find("h2", dialog), title);
  setText(find("p", dialog), consequence);
  setText(find(".danger", dialog), verb);
  for (const button of dialog.querySelectorAll("button"))
    button.onclick = () => dialog.close(button.value);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

let changed = () => {};

export function onChange(listener) {
  changed = listener;
}

// `act` gives what to say when it is done, or nothing if it was called off. A `wary` button
// takes no click at first, since it may have appeared under one that was meant for something else.
export function button(look, text, about, act, {wary = false} = {}) {
  const clickableFrom = wary ? performance.now() + WARY_MS : 0;
  let busy = false;
  let restsUntil = 0;

  async function onclick({detail: clicks}) {
    if (busy || performance.now() < Math.max(restsUntil, clicks && clickableFrom)) return;
    busy = true;
    try {
      const done = await act();
      if (!done) return;
      toast(done);
      restsUntil = performance.now() + REST_MS;
      changed();
    } catch (error) {
      toast(error.message, true);
    } finally {
      busy = false;
    }
  }
  return el(`button${look}`, {type: "button", ariaLabel: `${text}: ${about}`, onclick}, text);
}
