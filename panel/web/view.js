// What the page shows is all in its address, such as #/run?run=ID&kind=deny.

import {read} from "./api.js";

const PAGES = ["runs", "run", "activity", "access", "hosts"];

function parse(hash) {
  const [, page, query] = hash.match(/^#?\/?([^?]*)\??(.*)$/);

  return {...Object.fromEntries(new URLSearchParams(query)),
          page: PAGES.includes(page) ? page : PAGES[0]};
}

let current = parse(location.hash);
let listener = () => {};

export const currentView = () => current;

export function addressOf({page, ...fields}) {
  const query = new URLSearchParams(Object.entries(fields).filter(([, value]) => value));

  return `#/${page}${query.size ? `?${query}` : ""}`;
}

export const runAddress = (run) => addressOf({page: "run", run});

function follow() {
  const before = current;

  current = parse(location.hash);
  listener(current, before);
}

// A changed filter starts again from the newest rows, and takes no step in the browser's history.
export function refine(changes) {
  history.replaceState(null, "", addressOf({...current, before: "", ...changes}));
  follow();
}

export function onViewChange(given) {
  listener = given;
  listener(current, {});
}

export class Outdated extends Error {}

// An answer for a view that has been left must not be drawn into the next.
export async function readFor(view, name, fields) {
  try {
    return await read(name, fields);
  } finally {
    if (view !== current) throw new Outdated();
  }
}

addEventListener("hashchange", follow);
