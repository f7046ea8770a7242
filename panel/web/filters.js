// Keeps the controls that filter a page in step with its address, by their names.

import {el, find} from "./dom.js";
import {showList} from "./list.js";
import {periodName} from "./period.js";
import {addressOf, currentView, refine} from "./view.js";

const controls = document.querySelectorAll(".filters [name]");
const isTime = (control) => control.type === "datetime-local";

// The address has times in UTC, so that it means the same to whoever is sent it.
function localTime(text) {
  const time = new Date(text);

  return new Date(time - time.getTimezoneOffset() * 60000).toJSON()?.slice(0, 16) ?? "";
}

export function showFilters(view) {
  for (const control of controls) {
    const value = view[control.name] ?? "";

    if (control.type === "radio")
      control.checked = !view.from && !view.to && control.value === periodName(view);
    else if (control !== document.activeElement || !isTime(control))
      control.value = isTime(control) ? localTime(value) : value;
  }
}

export function offerOperators(names) {
  const chosen = currentView().operator ?? "";
  const select = find("[name=operator]");

  showList(select, [...new Set(["", ...names, chosen])], (name) => name,
    (name) => el("option", {value: name}, name || "All operators"));
  select.value = chosen;
}

// `earlier` is the governor's way on to older rows, or null.
export function showPager(pager, view, earlier) {
  for (const [link, before, offered] of [[find(".newest", pager), "", view.before],
                                         [find(".earlier", pager), earlier, earlier]])
    Object.assign(link, {hidden: !offered, href: addressOf({...view, before})});
}

for (const control of controls)
  control.addEventListener("input", () => refine({
    ...(control.type === "radio" && {from: "", to: ""}),
    [control.name]: isTime(control) ? new Date(control.value).toJSON() : control.value,
  }));

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  [...controls].find((control) => control.type === "search" && control.offsetParent)?.focus();
});
