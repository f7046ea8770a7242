// The audit log, a page at a time: all of it, or one run's timeline.

import {find, setText} from "./dom.js";
import {showPager} from "./filters.js";
import {searchWords} from "./format.js";
import {showList} from "./list.js";
import {rangeOf} from "./period.js";
import {VERDICTS, drawRow} from "./rows.js";
import {readFor} from "./view.js";

const card = find("#activity");
const feed = find(".feed", card);
const pause = find("#pause");
let shownView;

const isPaused = () => pause.ariaPressed === "true";

// A row that is being read should not scroll away either. A new filter shows in any case.
const isHeld = (view) => view === shownView && (isPaused() || find("[open]", feed));

export async function refreshActivity(view) {
  if (isHeld(view)) return;
  const {rows, earlier} = await readFor(view, "history", {
    ...rangeOf(view),
    [Object.hasOwn(VERDICTS, view.kind) ? "verdict" : "event"]: view.kind,
    search: searchWords(view.search), concerning: view.operator, sandbox: view.run,
    before: view.before,
  });

  if (isHeld(view)) return;
  shownView = view;
  setText(find("h2", card), view.page === "run" ? "Timeline" : "Activity");
  setText(find(".empty", card), earlier ? "Nothing matches so far. There are earlier rows to search."
    : "Nothing matches in this period.");
  showList(feed, rows, ({node, seq}) => `${node} ${seq}`, drawRow);
  showPager(card, view, earlier);
}

pause.addEventListener("click", () => {
  pause.ariaPressed = !isPaused();
});
