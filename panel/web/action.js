// Buttons that change something: asking first, and saying what came of it.

import {el, find, setText} from "./dom.js";

const TOAST_MS = 6000;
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

// `act` gives what to say when it is done, or nothing if it was called off.
export function button(look, text, about, act) {
  let busy = false;

  async function onclick() {
    if (busy) return;
    busy = true;
    try {
      const done = await act();
      if (!done) return;
      toast(done);
      await changed();
    } catch (error) {
      toast(error.message, true);
    } finally {
      busy = false;
    }
  }
  return el(`button${look}`, {type: "button", ariaLabel: `${text}: ${about}`, onclick}, text);
}
