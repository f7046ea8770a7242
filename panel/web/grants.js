// The hosts that were allowed by a command or a button, and not by tower.yaml.

import {button, confirmed} from "./action.js";
import {change} from "./api.js";
import {el, find} from "./dom.js";
import {ago, endpoint, joined, remaining} from "./format.js";
import {showList} from "./list.js";
import {readFor} from "./view.js";

async function end({id, expires}, subject) {
  const consequence = "It was made to last, and its open connections are closed at once.";

  if (!expires && !(await confirmed(`End the grant of ${subject}?`, consequence, "End"))) return null;
  await change("disallow", {id});
  return `Ended the grant of ${subject}`;
}

function drawGrant(grant) {
  const {operator, host, port, expires, actor, created} = grant;
  const subject = `${endpoint(host, port)} for ${operator}`;

  return el("li",
    el("div", el("code", endpoint(host, port)), el("p.muted", joined(
      operator, expires ? `for ${remaining(expires)} more` : "for good",
      grant.private && "may be private", !grant.tls && "any protocol", `by ${actor} ${ago(created)}`))),
    button("", "End", subject, () => end(grant, subject)));
}

export async function refreshGrants(view) {
  const {grants} = await readFor(view, "grants");

  showList(find("#grants ul"), grants.reverse(), ({id}) => id, drawGrant, {steady: true});
}
