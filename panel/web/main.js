// Asks the governor for everything, again and again, while the page is in view.

import {offerOperators, onFilterChange, refreshActivity} from "./activity.js";
import {read} from "./api.js";
import {showChart} from "./chart.js";
import {find, setText} from "./dom.js";
import {DAY, HOUR, MINUTE, dayAndHour, hourAndMinute, now} from "./format.js";
import {showHeadline, showHealth} from "./health.js";
import {onChange, showApprovals, showRefusals, showUsage} from "./steering.js";

const INTERVAL_MS = 2000;
const CHAIN_STRETCHES = 8; // Checked in one round, so that a long log does not hold up the page.

const PERIODS = {
  hour: {step: MINUTE, bars: 60, stepName: "per minute", label: hourAndMinute},
  day: {step: 30 * MINUTE, bars: 48, stepName: "per half hour", label: hourAndMinute},
  week: {step: (7 * DAY) / 56, bars: 56, stepName: "per 3 hours", label: dayAndHour},
};

const chosenPeriod = () => PERIODS[find("#period :checked").value];
const startOf = ({step, bars}) => (Math.floor(now() / step) - bars + 1) * step;

let chain;
let chainStarted = 0;

// Goes on from the last row that was checked, and starts over each hour to catch a changed one.
async function checkChain() {
  if (chain && (!chain.intact || (chain.done && now() - chainStarted > HOUR))) chain = undefined;
  if (!chain) chainStarted = now();
  for (let stretch = 0; stretch < CHAIN_STRETCHES; stretch++) {
    chain = await read("chain", {cursor: chain?.cursor});
    if (chain.done) break;
  }
  return chain;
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

// Old figures must not pass for current ones.
async function settle(...tasks) {
  const failed = (await Promise.allSettled(tasks)).find(({reason}) => reason);

  document.body.classList.toggle("stale", Boolean(failed));
  find("#trouble").hidden = !failed;
  if (!failed) return;
  setText(find("#trouble"), failed.reason.message);
  showHeadline("bad", "Not live");
}

const refreshFeed = (force) => refreshActivity(startOf(chosenPeriod()), force);
const refreshAll = (force) => settle(
  refreshHealth(), refreshHistory(), refreshApprovals(), refreshUsage(), refreshFeed(force));

// A hidden tab keeps only its title up to date.
async function poll() {
  await (document.hidden ? settle(refreshApprovals()) : refreshAll());
  setTimeout(poll, INTERVAL_MS);
}

find("#period").addEventListener("change", () => refreshAll(true));
onFilterChange(() => settle(refreshFeed(true)));
onChange(() => refreshAll());
poll();
