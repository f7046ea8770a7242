// Checks this host's audit chain, a stretch at a time.

import {read} from "./api.js";
import {HOUR, now} from "./format.js";

const CHAIN_STRETCHES = 8; // Checked in one round, so that a long log does not hold up the page.

export let chain; // The governor's last word on it.
let progress;
let chainStarted = 0;

// Goes on from the last row that was checked, and starts over each hour to catch a changed one. A
// break that was found stands until a later check has reached the end.
export async function refreshChain() {
  if (!progress?.intact || (progress.done && now() - chainStarted > HOUR)) {
    progress = undefined;
    chainStarted = now();
  }
  for (let stretch = 0; stretch < CHAIN_STRETCHES; stretch++) {
    progress = await read("chain", {cursor: progress?.cursor});
    if (progress.done) break;
  }
  if (progress.done || chain?.intact !== false) chain = progress;
}
