// Asks the governor for everything, again and again, while the page is in view.

import {onChange} from "./action.js";
import {offerOperators, onFilterChange, refreshActivity} from "./activity.js";
import {read} from "./api.js";
import {showApprovals} from "./approvals.js";
import {showChart} from "./chart.js";
import {find, setText} from "./dom.js";
import {DAY, HOUR, MINUTE, dayAndHour, hourAndMinute, now, weekday} from "./format.js";
import {showHeadline, showHealth} from "./health.js";
import {showRefusals} from "./refusals.js";
import {showUsage} from "./usage.js";

const INTERVAL_MS = 2000;
const REST_FACTOR = 3; // A slow round earns the governor a longer rest.
const CHAIN_STRETCHES = 8; // Checked in one round, so that a long log does not hold up the page.

const PERIODS = {
  hour: {step: MINUTE, bars: 60, per: "minute", label: hourAndMinute, tick: 10 * MINUTE},
  day: {step: 30 * MINUTE, bars: 48, per: "half hour", label: hourAndMinute, tick: 4 * HOUR},
  week: {step: 3 * HOUR, bars: 56, per: "3 hours", label: dayAndHour, tick: DAY, mark: weekday},
};

const chosenPeriod = () => PERIODS[find("#period :checked").value];
const startOf = ({step, bars}) => (Math.floor(now() / step) - bars + 1) * step;

let chain;
let chainStarted = 0;
let knownBreak = null; // Stands until a later check has reached the end.

// Goes on from the last row that was checked, and starts over each hour to catch a changed one.
async function checkChain() {
  if (chain && (!chain.intact || (chain.done && now() - chainStarted > HOUR))) chain = undefined;
  if (!chain) chainStarted = now();
  for (let stretch = 0; stretch < CHAIN_STRETCHES; stretch++) {
    chain = await read("chain", {cursor: chain?.cursor});
    if (chain.done) break;
  }
  if (chain.done) knownBreak = chain.intact ? null : chain;
  return knownBreak ?? chain;
}

async function requireRecording() {
  const {audit, store} = await read("status");
  const cause = audit.error ?? store.error ?? "";

  if (!audit.writable)
    throw new Error(`The audit log cannot be written, so every request is denied. ${cause}`);
}

async function refreshHealth() {
  const [{hosts}, checked] = await Promise.all([read("hosts"), checkChain()]);
  showHealth(hosts, checked);
}

async function refreshHistory() {
  const period = chosenPeriod();
  const since = startOf(period);
  const [{buckets}, {refusals}, {grants}] = await Promise.all([
    read("counts", {since, step: period.step}), read("refusals", {since}), read("grants")]);

  if (period !== chosenPeriod()) return;
  showChart(buckets, since, period);
  showRefusals(refusals, grants);
}

async function refreshApprovals() {
  const {approvals} = await read("approvals");
  showApprovals(approvals);
  document.title = approvals.length ? `(${approvals.length}) Tower` : "Tower";
}

async function refreshUsage() {
  const {operators} = await read("usage");
  showUsage(operators);
  offerOperators(operators.map(({operator}) => operator));
}

// Old figures must not pass for current ones. The first task that fails gives the cause.
async function settle(...tasks) {
  const failed = (await Promise.allSettled(tasks)).find(({reason}) => reason);

  document.body.classList.toggle("stale", Boolean(failed));
  find("#trouble").hidden = !failed;
  if (!failed) return;
  setText(find("#trouble"), failed.reason.message);
  showHeadline("bad", "Not live");
}

const refreshFeed = (force) => refreshActivity(startOf(chosenPeriod()), force);
const refreshAll = (force) => settle(requireRecording(),
  refreshHealth(), refreshHistory(), refreshApprovals(), refreshUsage(), refreshFeed(force));

let wake = () => {};

// A hidden tab keeps only its title up to date.
async function poll() {
  for (;;) {
    const started = performance.now();

    await (document.hidden ? settle(refreshApprovals()) : refreshAll());
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, Math.max(INTERVAL_MS, REST_FACTOR * (performance.now() - started)));
    });
  }
}

document.addEventListener("visibilitychange", () => wake());
find("#period").addEventListener("change", () => refreshAll(true));
onFilterChange(() => settle(refreshFeed(true)));
onChange(() => refreshAll());
poll();
