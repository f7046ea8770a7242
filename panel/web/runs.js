// The runs that are under way on any host, and those that have ended.

import {button, confirmed} from "./action.js";
import {change} from "./api.js";
import {el, find, setText} from "./dom.js";
import {showPager} from "./filters.js";
import {duration, joined, microseconds, moment, searchWords} from "./format.js";
import {isFleet, nameOfNode} from "./health.js";
import {showList} from "./list.js";
import {describeEnd} from "./rows.js";
import {readFor, runAddress} from "./view.js";

const ENDED_SHOWN = 25;

export const readLiveRuns = async (view) => (await readFor(view, "runs", {scope: "fleet"})).runs
  .map((run) => ({...run, live: true, node: nameOfNode(run.node_id)}));

export function drawState(run) {
  if (!run.live) return el(`span.badge.${run.exit === 0 ? "idle" : "warn"}`, "ended");
  return run.stopped_by ? el("span.badge.warn", "stopping") : el("span.badge.good", "running");
}

export const describeSpan = ({started, ended}) => started &&
  joined(moment(started), ended && duration(microseconds(ended) - microseconds(started)));

export function drawStop({sandbox, program, user, live, stopped_by: stoppedBy}) {
  const consequence = "It loses the gateway at once. Its processes get SIGTERM, and are killed " +
    "five seconds later.";

  return live && !stoppedBy && button(".danger", "Stop", `run ${sandbox}`, async () => {
    if (!(await confirmed(`Stop ${program} of ${user}?`, consequence, "Stop"))) return null;
    await change("stop", {sandbox});
    return `Stopping run ${sandbox}`;
  });
}

function drawRun(run) {
  return el("li",
    el("div",
      el("p.titled", drawState(run), el("a", {href: runAddress(run.sandbox)}, el("code", run.program)),
        el("span.muted", run.workdir)),
      el("p.muted", joined(run.user, run.operator, isFleet() && run.node, describeSpan(run),
        describeEnd(run), run.sandbox))),
    drawStop(run));
}

export async function refreshRuns(view) {
  const search = searchWords(view.search);
  const matches = ({sandbox, user, operator, program, workdir}) => search.split(" ").every((word) =>
    joined(sandbox, user, operator, program, workdir).toLowerCase().includes(word.toLowerCase()));

  // In this order, a run that ends meanwhile is still listed.
  const live = view.before ? [] : (await readLiveRuns(view)).filter(matches).reverse();
  const {rows, earlier} = await readFor(view, "history",
    {event: "run.ended", limit: ENDED_SHOWN, search, before: view.before});

  showList(find("#runs ul"), [...live, ...rows.map((row) => ({...row, ended: row.time}))],
    ({sandbox}) => sandbox, drawRun, {steady: true});
  setText(find("#runs .empty"), search ? "No run matches." : "No runs. Start one with `tower run`.");
  showPager(find("#runs"), view, earlier);
}
