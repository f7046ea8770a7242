// What each operator has used of its budgets, and the button that stops it.

import {button, confirmed} from "./action.js";
import {change} from "./api.js";
import {el, find} from "./dom.js";
import {offerOperators} from "./filters.js";
import {joined, number, plural} from "./format.js";
import {showList} from "./list.js";
import {readFor} from "./view.js";

const NEARLY_SPENT = 0.8;

function drawMeter(used, limit) {
  const share = used / limit;
  const fill = el(share >= 1 ? "i.bad" : share >= NEARLY_SPENT ? "i.warn" : "i");

  fill.style.width = `${Math.min(100, 100 * share)}%`;
  return el("div.meter", {ariaHidden: "true"}, fill);
}

async function revoke(operator) {
  const consequence = "Its runs lose the gateway at once, and their streams and " +
    "tunnels are closed. New runs can still start.";

  if (!(await confirmed(`Revoke every token of ${operator}?`, consequence, "Revoke"))) return null;
  const {revoked} = await change("revoke", {operator});
  return `Revoked ${plural(revoked, "token")} of ${operator}`;
}

function describeTokens({tokens_today: used, tokens_per_day: limit}) {
  if (!limit) return `${plural(used, "model token")}, no budget`;
  const percent = Math.floor((100 * used) / limit);

  return `${number(used)} of ${plural(limit, "model token")} (${percent}%)`;
}

export function describeBudgets(usage) {
  const {requests_last_minute: used, requests_per_minute: rate} = usage;

  return [describeTokens(usage), rate && `${number(used)} of ${plural(rate, "request")} a minute`];
}

function drawUsage(usage) {
  const {operator, runtime_tokens: live} = usage;
  const revoker = button(".danger", "Revoke tokens", operator, () => revoke(operator));

  revoker.disabled = live === 0;
  return el("li",
    el("div",
      el("p.titled", el("b", operator), el("span.muted", joined(
        usage.environment, plural(live, "live token")))),
      usage.tokens_per_day && drawMeter(usage.tokens_today, usage.tokens_per_day),
      describeBudgets(usage).map((line) => line && el("p.muted", line))),
    revoker);
}

export async function refreshUsage(view) {
  const {operators} = await readFor(view, "usage");

  offerOperators(operators.map(({operator}) => operator));
  showList(find("#usage ul"), operators, ({operator}) => operator, drawUsage, {steady: true});
}
