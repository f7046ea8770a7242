// The newest rows of the audit log. Each opens to show all of its fields.

import {read} from "./api.js";
import {el, find, showList} from "./dom.js";
import {endpoint, joined, latency, number, plural, timeOfDay, wantsOf} from "./format.js";

const ROWS = 100;
const VERDICTS = {allow: "allowed", deny: "refused", synthetic: "synthetic"};

const form = find("#activity form");
const feed = find("#activity .feed");
const pause = form.elements.pause;

const keyOf = (row) => `${row.node} ${row.seq}`;
const isPaused = () => pause.getAttribute("aria-pressed") === "true";

function describeRequest(row) {
  const tokens = (row.input_tokens ?? 0) + (row.cache_read_tokens ?? 0) + (row.output_tokens ?? 0);
  const where = row.provider ?? endpoint(row.host, row.port);

  return {
    tone: row.verdict,
    word: VERDICTS[row.verdict] ?? row.verdict,
    who: row.operator,
    subject: row.method ? joined(`${row.method} ${where} ${row.target}`, ...wantsOf(row))
      : where || "no route",
    outcome: row.verdict === "deny" ? row.reason : joined(
      row.status,
      row.fetched_by ? `fetched by ${row.fetched_by}` : row.path === "connect" && "tunnel",
      tokens && plural(tokens, "token"), row.duration_us && latency(row.duration_us)),
  };
}

const DESCRIBE = {
  "activity.logged": describeRequest,
  "kernel.drop": (row) => ({
    tone: "drops", word: "dropped", who: row.operator,
    subject: `${row.protocol ?? "traffic"} ${endpoint(row.address, row.port)}`,
    outcome: joined(row.comm && `${row.comm}, pid ${row.pid}`, row.layer),
  }),
  "kernel.tamper": (row) => ({
    tone: "bad", word: "tampered", who: row.operator, subject: row.change,
    outcome: joined(row.layer, row.repaired ? "repaired" : "not repaired"),
  }),
  "admin.action": (row) => ({
    tone: "idle", word: "changed", who: row.operator,
    subject: `${row.action} ${row.subject ?? ""}`, outcome: `by ${row.actor}`,
  }),
  "run.started": (row) => ({
    tone: "idle", word: "started", who: row.operator,
    subject: `${row.program} in ${row.workdir}`, outcome: joined(`by ${row.user}`, row.sandbox),
  }),
  "run.ended": (row) => ({
    tone: "idle", word: "ended", who: row.operator, subject: `run ${row.sandbox}`,
    outcome: joined(row.exit !== null && `exit ${row.exit}`, row.why,
      ...(row.limits ?? []).map(({limit}) => `hit the ${limit} limit`)),
  }),
  "run.disarmed": (row) => ({
    tone: "drops", word: "disarmed", who: row.operator, subject: row.path ?? "various files",
    outcome: joined(row.what, row.sandbox),
  }),
  "log.trimmed": (row) => ({
    tone: "idle", word: "trimmed", who: row.operator, subject: plural(row.rows, "audit row"),
    outcome: `removed for audit.${row.limit}`,
  }),
};

function drawFields(row) {
  const known = Object.entries(row).filter(([, value]) => value !== null);
  const spell = (value) => (typeof value === "string" ? value : JSON.stringify(value));

  return el("dl", known.flatMap(([name, value]) =>
    [el("dt.muted", name), el("dd", el("code", spell(value)))]));
}

function drawRow(row) {
  const {tone, word, who, subject, outcome} =
    DESCRIBE[row.event]?.(row) ?? {tone: "idle", word: "event", subject: row.event};

  return el("li", el("details",
    el("summary",
      el("time.muted", {dateTime: row.time}, timeOfDay(row.time)),
      el(`span.badge.${tone}`, word),
      el("span.muted", who),
      el("code.subject", subject),
      el("span.muted.outcome", joined(outcome, row.count > 1 && `×${number(row.count)}`))),
    drawFields(row)));
}

function filters() {
  const {host, operator, kind} = Object.fromEntries(new FormData(form));

  return {
    host: host.trim() && `*${host.trim().toLowerCase()}*`,
    operator,
    [kind in VERDICTS ? "verdict" : "event"]: kind,
  };
}

let newestAsked = 0;

// `force` is for a change of filter, which shows even while paused.
export async function refreshActivity(since, force) {
  if (isPaused() && !force) return;
  const asked = ++newestAsked;
  const {rows} = await read("activity", {since, last: ROWS, ...filters()});

  if (asked === newestAsked && (force || !isPaused()))
    showList(feed, rows.reverse(), keyOf, drawRow);
}

export function offerOperators(names) {
  showList(form.elements.operator, ["", ...names], (name) => name,
    (name) => el("option", {value: name}, name || "All operators"));
}

export function onFilterChange(listener) {
  form.addEventListener("input", listener);
}

const setPaused = (paused) => pause.setAttribute("aria-pressed", paused);

form.addEventListener("submit", (event) => event.preventDefault());
pause.addEventListener("click", () => setPaused(!isPaused()));

// A row that is being read should not scroll away.
feed.addEventListener("toggle", () => setPaused(Boolean(find("[open]", feed))), true);

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  form.elements.host.focus();
});
