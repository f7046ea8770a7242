// One run: who started what, and all that it reached, used and was kept from.

import {el, find} from "./dom.js";
import {endpoint, joined, number, plural, times, wantsOf} from "./format.js";
import {showList} from "./list.js";
import {describeEnd} from "./rows.js";
import {describeSpan, drawState, drawStop, readLiveRuns} from "./runs.js";
import {describeBudgets} from "./usage.js";
import {readFor} from "./view.js";

const MIB = 2 ** 20;

const describeTokens = ({input_tokens: input, cache_read_tokens: cached, output_tokens: output}) =>
  joined(`${number(input)} in`, cached && `${number(cached)} from the cache`, `${number(output)} out`);

const describeHit = ({limit, value}) => [`${limit}: reached`,
  ["memory", "tmp"].includes(limit) ? `${number(Math.round(value / MIB))} MiB` : number(value)];

const shortPath = ({workdir}, path = "other files") =>
  (path.startsWith(`${workdir}/`) ? path.slice(workdir.length + 1) : path);

// Each gives a title and a note for every line of its card.
const LISTS = {
  hosts: (run) => run.hosts.map((each) => [
    each.provider ?? endpoint(each.host, each.port),
    joined(each.provider && each.host, plural(each.count, "call"),
      each.failed && `${each.failed} failed`, each.verdict === "synthetic" && "synthetic",
      each.input_tokens + each.output_tokens && `tokens ${describeTokens(each)}`)]),
  tools: (run) => run.used.map(({kind, name, provider, count}) =>
    [name, joined(kind.replace("_", " "), provider, plural(count, "call"))]),
  refused: (run) => [
    ...run.refusals.map((each) => [
      joined(each.provider ?? endpoint(each.host, each.port), ...wantsOf(each)) || "the gateway",
      joined(each.reason, times(each.count))]),
    ...run.drops.map((each) => [
      `${each.protocol ?? "traffic"} ${endpoint(each.address, each.port)}`,
      joined("dropped by the kernel", each.comm, times(each.count))])],
  files: (run) => [
    ...run.disarmed.map(({path, what}) => [shortPath(run, path), joined("disarmed", what)]),
    ...(run.hidden ?? []).map(({path, what}) => [shortPath(run, path), joined("hidden", what)])],
  limits: (run, usage) => [
    ...(run.limits ?? []).map(describeHit),
    ...(usage ? [[`operator ${usage.operator}, today`, joined(...describeBudgets(usage))]] : [])],
};

function drawFacts(run) {
  const facts = {
    "Run": run.sandbox, "User": run.user, "Operator": run.operator, "Host": run.node,
    "Folder": run.workdir, "Started": describeSpan(run), "End": describeEnd(run),
    "Model tokens": describeTokens(run),
    "Too many to list": run.unlisted && plural(run.unlisted, "row"),
  };

  return el("li",
    el("div",
      el("p.titled", el("h2", el("code", run.program ?? run.sandbox)),
        (run.live || run.ended) && drawState(run)),
      el("dl", Object.entries(facts).filter(([, value]) => value).map(([name, value]) =>
        el("div", el("dt.muted", name), el("dd", value))))),
    drawStop(run));
}

export async function refreshRun(view) {
  const live = (await readLiveRuns(view)).find(({sandbox}) => sandbox === view.run);
  const [report, {operators}] = await Promise.all([
    readFor(view, "run", {sandbox: view.run}), readFor(view, "usage")]);
  const run = {...(!report.ended && live), ...report};
  const usage = operators.find(({operator}) => operator === run.operator);

  showList(find("#run ul"), [run], ({sandbox}) => sandbox, drawFacts);
  for (const [name, lines] of Object.entries(LISTS))
    showList(find(`#run-${name} ul`), [...lines(run, usage).entries()], ([index]) => index,
      ([, [title, note]]) => el("li", el("div", el("code", title), el("p.muted", note))));
}
