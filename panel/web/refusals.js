// Refused requests by host, each with what would become of it now.

import {button} from "./action.js";
import {change} from "./api.js";
import {el, find} from "./dom.js";
import {HOUR, SECOND, ago, endpoint, joined, remaining, searchWords, times} from "./format.js";
import {showList} from "./list.js";
import {rangeOf} from "./period.js";
import {readFor} from "./view.js";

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

const placeOf = ({operator, host, port = LOOKUP_PORT}) => `${endpoint(host, port)} for ${operator}`;

// Only a connection finds out where a name leads, so `privatePlaces` has those that did.
function drawStanding(refusal, privatePlaces) {
  const {state, subject, expires, line} = refusal.now;
  const through = subject !== refusal.host && `as ${subject}`;

  if (state === "denied") return el("span.status.bad", `denied by line ${line} of tower.yaml`);
  if (refusal.by_address) return el("span.status.bad", "a rule denies its address");
  if (state === "private" || (privatePlaces.has(placeOf(refusal)) && !refusal.now.private))
    return el("span.status.warn", "a private address: needs tower allow --private");
  return state !== "unlisted" && el("span.status.good",
    joined(expires ? `allowed for ${remaining(expires)}` : "allowed now", through));
}

function drawAllow(refusal) {
  const {operator, host, port = LOOKUP_PORT} = refusal;

  return button("", "Allow for an hour", placeOf(refusal), async () => {
    await change("allow", {operator, host, port, ttl_seconds: HOUR / SECOND});
    return `Allowed ${placeOf(refusal)}`;
  });
}

function subjectOf({provider, host, port, requests}) {
  if (!provider) return endpoint(host, port) || "the gateway";
  if (requests.length !== 1) return `provider ${provider}`;
  return `${requests[0].method} ${provider} ${requests[0].target}`;
}

// No button takes the place of Allow, where a second click would meet it.
function drawRefusal(refusal, privatePlaces) {
  const {operator, reason, count, instead} = refusal;
  const remedy = refusal.now &&
    (drawStanding(refusal, privatePlaces) || (!instead && drawAllow(refusal)));

  return el("li",
    el("div",
      el("code", subjectOf(refusal)),
      el("p.muted", el("span.reason", {title: MEANINGS[reason] ?? ""}, reason), " · ",
        joined(times(count), operator, ago(refusal.last_time))),
      instead && el("p.muted", `A tunnel to a provider carries no key. Instead, ${instead}.`)),
    remedy);
}

export async function refreshRefusals(view) {
  const {refusals, truncated} = await readFor(view, "refusals",
    {since: rangeOf(view).since, search: searchWords(view.search)});
  const privatePlaces =
    new Set(refusals.filter(({reason}) => reason === "private_address").map(placeOf));

  showList(find("#refusals ul"), refusals,
    ({operator, path, provider, host, port, reason}) =>
      JSON.stringify([operator, path, provider, host, port, reason]),
    (refusal) => drawRefusal(refusal, privatePlaces), {steady: true});
  find("#refusals .more").hidden = !truncated;
}
