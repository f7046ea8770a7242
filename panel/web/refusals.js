// Refused requests by host, and the grants that let a host through for a while.

import {button} from "./action.js";
import {change} from "./api.js";
import {el, find, showList} from "./dom.js";
import {
  HOUR, SECOND, ago, duration, endpoint, joined, microseconds, now, number,
} from "./format.js";

const SHOWN = 50;
const LOOKUP_PORT = 443; // A lookup names none.

const MEANINGS = {
  host_not_allowed: "Not on the allowlist",
  private_address: "A private address",
  capability_denied: "No rule allows the call",
  credential_missing: "No key is stored",
  budget_exceeded: "The budget is spent",
  rate_limited: "Too many requests",
  approval_denied: "Not approved",
  invalid_token: "An unknown, expired or revoked token",
  sni_mismatch: "The tunnel named another host",
  enforcement_unavailable: "The governor did not answer",
};

function drawGrant({expires}) {
  return el("span.status.good",
    expires ? `allowed for ${duration(microseconds(expires) - now())}` : "allowed");
}

function drawRemedy({operator, host, port = LOOKUP_PORT}, grant) {
  const subject = `${endpoint(host, port)} for ${operator}`;

  if (grant)
    return button("", "Undo", subject, async () => {
      await change("disallow", {id: grant.id});
      return `Withdrew ${subject}`;
    });
  return button("", "Allow for an hour", subject, async () => {
    await change("allow", {operator, host, port, ttl_seconds: HOUR / SECOND});
    return `Allowed ${subject}`;
  });
}

function subjectOf({provider, host, port, requests}) {
  if (!provider) return endpoint(host, port) || "the gateway";
  if (requests.length !== 1) return `provider ${provider}`;
  return `${requests[0].method} ${provider} ${requests[0].target}`;
}

function drawRefusal(refusal, grants) {
  const {operator, host, port = LOOKUP_PORT, reason, count, instead} = refusal;
  const grantable = reason === "host_not_allowed";
  const grant = grantable && grants.find((each) =>
    each.operator === operator && each.host === host && each.port === port);

  return el("li",
    el("div",
      el("code", subjectOf(refusal)),
      el("p.muted", el("span.reason", {title: MEANINGS[reason] ?? ""}, reason),
        count > 1 && ` ×${number(count)}`),
      el("p.muted.titled", joined(operator, ago(refusal.last_time)), grant && drawGrant(grant)),
      instead && el("p.muted", `A tunnel to a provider carries no key. Instead, ${instead}.`)),
    grantable && (grant || !instead) && drawRemedy(refusal, grant));
}

export function showRefusals(refusals, grants) {
  showList(find("#refusals ul"), refusals.slice(0, SHOWN),
    ({operator, path, provider, host, port, reason}) =>
      JSON.stringify([operator, path, provider, host, port, reason]),
    (refusal) => drawRefusal(refusal, grants), {steady: true});
}
