// Requests that wait for a person, with all that is known of what they would send.

import {button, confirmed} from "./action.js";
import {change, read} from "./api.js";
import {el, find, setText} from "./dom.js";
import {HOUR, SECOND, endpoint, hourAndMinute, joined, plural, wantsOf} from "./format.js";
import {showList} from "./list.js";
import {runAddress} from "./view.js";

const WARY = {wary: true};

function subjectOf({provider, method, target, query, host, port, ...rest}) {
  if (!provider) return endpoint(host, port);
  return joined(`${method} ${provider} ${target}${query ? `?${query}` : ""}`, ...wantsOf(rest));
}

// Nobody should take a part of a request for the whole.
function caveatOf({preview, node, body_bytes: bytes, preview_bytes: shown}) {
  if (preview === undefined) return `Its query and body can be seen only on ${node}.`;
  return bytes > shown &&
    `${plural(bytes - shown, "more byte")} will be sent that cannot be shown.`;
}

function drawOrigin({operator, sandbox, node}) {
  const run = sandbox ? el("a", {href: runAddress(sandbox)}, `run ${sandbox}`) : "no run";

  return el("p.muted", run, ` · ${operator} on ${node}`);
}

function drawQuestion(question) {
  const {id, expires, comm, connections, tls} = question;
  const subject = subjectOf(question);
  const answer = (verb, done, terms) => () =>
    change(verb, {id, ...terms}).then(() => `${done} ${subject}`);

  return el("li",
    el("div", el("code", subject), drawOrigin(question), el("p.muted", joined(
      comm, connections > 1 && plural(connections, "connection"),
      question.private && "a private address", !tls && "any protocol",
      `denied at ${hourAndMinute(expires)} unless allowed`))),
    el("div.actions",
      button(".primary", "Once", subject, answer("approve", "Approved"), WARY),
      button("", "For an hour", subject,
        answer("approve", "Allowed", {ttl_seconds: HOUR / SECOND}), WARY),
      button(".danger", "Never", subject, answer("deny", "Denied"))));
}

// The whole of the body that is known stands above the buttons, so none can be out of sight.
function drawApproval(approval) {
  if (approval.ask) return drawQuestion(approval);

  const {id, host, port, provider, expires, preview, body_bytes: bytes} = approval;
  const [subject, caveat] = [subjectOf(approval), caveatOf(approval)];
  const decide = (verb, done) => change(verb, {id}).then(() => `${done} ${subject}`);
  const approve = async () =>
    (!caveat || await confirmed("Approve what you have not seen?", caveat, "Approve")) &&
    decide("approve", "Approved");

  return el("li",
    el("div", el("code", subject), drawOrigin(approval), el("p.muted", joined(
      provider && `to ${endpoint(host, port)}`, bytes && `a body of ${plural(bytes, "byte")}`,
      `denied at ${hourAndMinute(expires)} unless approved`))),
    preview && el("pre", preview),
    caveat && el("p.status.warn", caveat),
    el("div.actions",
      button(caveat ? "" : ".primary", "Approve", subject, approve, WARY),
      button(".danger", "Deny", subject, () => decide("deny", "Denied"))));
}

const card = find("#approvals");
const sign = find("#waiting");

function showCard(approvals) {
  showList(find("ul", card), approvals, ({id}) => id, drawApproval, {steady: true});
  if (!find("li", card) && card.contains(document.activeElement))
    find("main").focus({preventScroll: true});
  card.hidden = !find("li", card);
}

// The card pushes the page down, so it waits while the pointer is on another list with buttons.
export async function refreshApprovals() {
  const {approvals} = await read("approvals");

  if (!find("[data-pages] .items:hover")) showCard(approvals);
  sign.hidden = !approvals.length;
  setText(sign, `${approvals.length} waiting for approval`);
  document.title = approvals.length ? `(${approvals.length}) Tower` : "Tower";
}

sign.addEventListener("click", async () => {
  await refreshApprovals();
  scrollTo(0, 0);
  card.focus({preventScroll: true});
});
