// Asks the governor again and again: for what every page shows, and for what this one does.

import {onChange} from "./action.js";
import {refreshActivity} from "./activity.js";
import {Rejected, read} from "./api.js";
import {refreshApprovals} from "./approvals.js";
import {refreshChain} from "./chain.js";
import {refreshChart} from "./chart.js";
import {find, setText} from "./dom.js";
import {showFilters} from "./filters.js";
import {refreshGrants} from "./grants.js";
import {headlineOfHealth, refreshHosts} from "./health.js";
import {refreshRefusals} from "./refusals.js";
import {refreshRun} from "./run.js";
import {refreshRuns} from "./runs.js";
import {refreshUsage} from "./usage.js";
import {Outdated, currentView, onViewChange} from "./view.js";

const INTERVAL_MS = 1500;
const REST_FACTOR = 3; // Slow rounds earn the governor a longer rest.
const STATUS_PATIENCE_MS = 3000; // That call waits for nothing, so silence is an outage.

// One after another, since a browser opens only six connections to the panel.
const PAGES = {
  runs: [refreshRuns, refreshUsage, refreshChart],
  run: [refreshRun, refreshActivity],
  activity: [refreshActivity, refreshUsage, refreshChart],
  access: [refreshRefusals, refreshGrants],
  hosts: [],
};

function showMessage(selector, text) {
  find(selector).hidden = !text;
  setText(find(selector), text ?? "");
}

async function requireRecording() {
  const {audit, store} = await read("status", {}, STATUS_PATIENCE_MS);
  const cause = audit.error ?? store.error ?? "";

  if (!audit.writable)
    throw new Error(`The audit log cannot be written, so every request is denied. ${cause}`);
}

async function refreshPage() {
  const view = currentView();

  try {
    for (const refresh of PAGES[view.page]) await refresh(view);
    showMessage("#notice");
    document.body.classList.remove("loading");
  } catch (error) {
    if (error instanceof Rejected) showMessage("#notice", error.message);
    else if (!(error instanceof Outdated)) throw error;
  }
}

const polls = [requireRecording, refreshHosts, refreshApprovals, refreshChain, refreshPage]
  .map((task) => ({task, failure: null, wake: () => {}}));

// Old figures must not pass for current ones. The first task that failed gives the cause.
function showState() {
  const failure = polls.find((each) => each.failure)?.failure;
  const {tone, word} = failure ? {tone: "bad", word: "Not live"} : headlineOfHealth();

  document.body.classList.toggle("stale", Boolean(failure));
  showMessage("#trouble", failure?.message);
  find("#headline").className = `status ${tone}`;
  setText(find("#headline"), word);
}

// A hidden tab keeps only its title up to date. One slow round may be a stall, and earns no rest.
async function keepUp(poll) {
  for (let lastTook = 0; ;) {
    const started = performance.now();
    const woken = new Promise((resolve) => {
      poll.wake = resolve;
    });

    if (!document.hidden || poll.task === refreshApprovals)
      poll.failure = await poll.task().then(() => null, (error) => error);
    showState();

    const took = poll.failure ? 0 : performance.now() - started;
    setTimeout(poll.wake, Math.max(INTERVAL_MS, REST_FACTOR * Math.min(took, lastTook)));
    lastTook = took;
    await woken;
  }
}

const wakeAll = () => polls.forEach(({wake}) => wake());

onViewChange((view, before) => {
  if (view.page !== before.page || view.run !== before.run) document.body.classList.add("loading");
  if (["page", "run", "before"].some((field) => view[field] !== before[field])) scrollTo(0, 0);
  for (const part of document.querySelectorAll("[data-pages]"))
    part.hidden = !part.dataset.pages.split(" ").includes(view.page);
  for (const link of document.querySelectorAll("header nav a"))
    link.ariaCurrent = link.hash === `#/${view.page === "run" ? "runs" : view.page}` ? "page" : null;
  showFilters(view);
  polls.at(-1).wake();
});
document.addEventListener("visibilitychange", wakeAll);
onChange(wakeAll);
polls.forEach(keepUp);
