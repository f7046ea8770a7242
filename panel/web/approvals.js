// Requests that wait for a person, with all that is known of what they would send.

import {button} from "./action.js";
import {change} from "./api.js";
import {el, find, showList} from "./dom.js";
import {HOUR, SECOND, endpoint, hourAndMinute, joined, plural, wantsOf} from "./format.js";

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

function drawQuestion(question) {
  const {id, operator, expires, comm, connections, tls} = question;
  const subject = subjectOf(question);
  const answer = (verb, done, terms) => () =>
    change(verb, {id, ...terms}).then(() => `${done} ${subject}`);

  return el("li",
    el("div", el("code", subject), el("p.muted", joined(
      operator, comm, connections > 1 && plural(connections, "connection"),
      question.private && "a private address", !tls && "any protocol",
      `denied at ${hourAndMinute(expires)} unless allowed`))),
    el("div.actions",
      button(".primary", "Once", subject, answer("approve", "Approved")),
      button("", "For an hour", subject,
        answer("approve", "Allowed", {ttl_seconds: HOUR / SECOND})),
      button(".danger", "Never", subject, answer("deny", "Denied"))));
}

function drawApproval(approval) {
  if (approval.ask) return drawQuestion(approval);

  const {id, operator, expires, preview, body_bytes: bytes} = approval;
  const [subject, caveat] = [subjectOf(approval), caveatOf(approval)];
  const decide = (verb, done) => () => change(verb, {id}).then(() => `${done} ${subject}`);

  return el("li",
    el("div", el("code", subject), el("p.muted", joined(
      operator, bytes && `a body of ${plural(bytes, "byte")}`,
      `denied at ${hourAndMinute(expires)} unless approved`))),
    el("div.actions",
      button(".primary", "Approve", subject, decide("approve", "Approved")),
      button(".danger", "Deny", subject, decide("deny", "Denied"))),
    preview && el("pre", {tabIndex: 0, role: "group", ariaLabel: "The body"}, preview),
    caveat && el("p.status.warn", caveat));
}

export function showApprovals(approvals) {
  const card = find("#approvals");

  showList(find("ul", card), approvals, ({id}) => id, drawApproval, {steady: true});
  card.hidden = !find("li", card);
}
