// What an operator can act on: approvals, refusals and budgets.

import {change} from "./api.js";
import {confirmed, el, find, showList, toast} from "./dom.js";
import {
  HOUR, SECOND, ago, duration, endpoint, hourAndMinute, joined, microseconds, now, number, plural,
} from "./format.js";

const REFUSALS_SHOWN = 50;
const NEARLY_SPENT = 0.8;

const HINTS = {
  host_not_allowed: "not on the allowlist",
  private_address: "resolves to a private address",
  capability_denied: "no rule allows the call",
  credential_missing: "no key is stored",
  budget_exceeded: "the budget is spent",
  rate_limited: "too many requests",
  approval_denied: "not approved",
  invalid_token: "unknown, expired or revoked",
  sni_mismatch: "the tunnel named another host",
};

let changed = () => {};

export function onChange(listener) {
  changed = listener;
}

// `act` gives what to say when it is done, or nothing if it was called off.
function button(look, text, about, act) {
  let busy = false;

  async function onclick() {
    if (busy) return;
    busy = true;
    try {
      const done = await act();
      if (done) toast(done);
    } catch (error) {
      toast(error.message, true);
    }
    await changed();
    busy = false;
  }
  return el(`button${look}`, {type: "button", ariaLabel: `${text}: ${about}`, onclick}, text);
}

function drawApproval(approval) {
  const {id, operator, provider, method, target, host, port} = approval;
  const subject = provider ? `${method} ${provider} ${target}` : endpoint(host, port);
  const decide = (verb, done) => () => change(verb, {id}).then(() => `${done} ${subject}`);

  return el("li",
    el("div", el("code", subject), el("p.muted", joined(
      operator, `refused at ${hourAndMinute(approval.expires)} unless approved`))),
    el("div.actions",
      button(".primary", "Approve", subject, decide("approve", "Approved")),
      button(".danger", "Deny", subject, decide("deny", "Denied"))));
}

export function showApprovals(approvals) {
  const card = find("#approvals");

  showList(find("ul", card), approvals, ({id}) => id, drawApproval, {steady: true});
  card.hidden = !find("li", card);
}

function drawRemedy({operator, host, port, reason}, grants) {
  if (reason !== "host_not_allowed") return null;
  const grant = grants.find((each) =>
    each.operator === operator && each.host === host && each.port === port);
  const subject = `${endpoint(host, port)} for ${operator}`;

  if (grant)
    return el("span.badge.good",
      grant.expires ? `allowed for ${duration(microseconds(grant.expires) - now())}` : "allowed");
  return button("", "Allow for an hour", subject, async () => {
    await change("allow", {operator, host, port, ttl_seconds: HOUR / SECOND});
    return `Allowed ${subject}`;
  });
}

function drawRefusal(refusal, grants) {
  const {operator, provider, host, port, reason, count} = refusal;

  return el("li",
    el("div",
      el("code", provider ? `provider ${provider}` : endpoint(host, port) || "the gateway"),
      el("p.muted", el("span.reason", {title: HINTS[reason] ?? ""}, reason), ` ×${number(count)}`),
      el("p.muted", joined(operator, ago(refusal.last_time)))),
    drawRemedy(refusal, grants));
}

export function showRefusals(refusals, grants) {
  showList(find("#refusals ul"), refusals.slice(0, REFUSALS_SHOWN),
    ({operator, path, provider, host, port, reason}) =>
      JSON.stringify([operator, path, provider, host, port, reason]),
    (refusal) => drawRefusal(refusal, grants), {steady: true});
}

function drawMeter(used, limit) {
  const share = used / limit;
  const fill = el(share >= 1 ? "i.bad" : share >= NEARLY_SPENT ? "i.warn" : "i");

  fill.style.width = `${Math.min(100, 100 * share)}%`;
  return el("div.meter", {ariaHidden: "true"}, fill);
}

async function revoke(operator) {
  const consequence = "Its running sandboxes lose the gateway at once, and their streams and " +
    "tunnels are closed. New runs can still start.";

  if (!(await confirmed(`Revoke every token of ${operator}?`, consequence, "Revoke"))) return null;
  const {revoked} = await change("revoke", {operator});
  return `Revoked ${plural(revoked, "token")} of ${operator}`;
}

function drawUsage(usage) {
  const {operator, tokens_today: used, tokens_per_day: limit} = usage;
  const revoker = button(".danger", "Revoke tokens", operator, () => revoke(operator));

  revoker.disabled = usage.runtime_tokens === 0;
  return el("li",
    el("div",
      el("b", operator), " ", el("span.muted", plural(usage.runtime_tokens, "live token")),
      limit ? drawMeter(used, limit) : null,
      el("p.muted", limit
        ? `${number(used)} of ${plural(limit, "model token")} (${Math.floor((100 * used) / limit)}%)`
        : `${plural(used, "model token")}, no budget`)),
    revoker);
}

export function showUsage(operators) {
  showList(find("#usage ul"), operators, ({operator}) => operator, drawUsage, {steady: true});
}
