// A row of the audit log, as one line that opens to show all of its fields.

import {el} from "./dom.js";
import {endpoint, joined, latency, moment, plural, times, wantsOf} from "./format.js";
import {runAddress} from "./view.js";

export const VERDICTS = {allow: "allowed", deny: "refused", synthetic: "synthetic"};

export const describeEnd = ({exit, why}) => joined(Number.isInteger(exit) && `exit ${exit}`, why);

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
    tone: "idle", word: "changed", who: row.concerns,
    subject: `${row.action} ${row.subject ?? ""}`, outcome: `by ${row.actor}`,
  }),
  "run.started": (row) => ({
    tone: "idle", word: "started", who: row.operator,
    subject: `${row.program} in ${row.workdir}`, outcome: joined(`by ${row.user}`, row.sandbox),
  }),
  "run.ended": (row) => ({
    tone: "idle", word: "ended", who: row.operator, subject: `run ${row.sandbox}`,
    outcome: joined(describeEnd(row), ...(row.limits ?? []).map(({limit}) => `hit the ${limit} limit`)),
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

export function drawRow(row) {
  const {tone, word, who, subject, outcome} =
    DESCRIBE[row.event]?.(row) ?? {tone: "idle", word: "event", subject: row.event};

  return el("li", el("details",
    el("summary",
      el("time.muted", {dateTime: row.time}, moment(row.time)),
      el(`span.badge.${tone}`, word),
      el("span.muted", who),
      el("code.subject", subject),
      el("span.muted.outcome", joined(outcome, times(row.count)))),
    drawFields(row),
    row.sandbox && el("a.more", {href: runAddress(row.sandbox)}, `Run ${row.sandbox}`)));
}
