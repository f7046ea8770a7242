// Requests and drops over time, as stacked bars.

import {el, find, setText} from "./dom.js";
import {MINUTE, microseconds, number} from "./format.js";
import {chartPeriod, startOf} from "./period.js";
import {readFor} from "./view.js";

const SERIES = {allow: "allowed", synthetic: "synthetic", deny: "refused", drops: "dropped"};
const KINDS = Object.keys(SERIES);
const TICK_MARGIN = 0.03; // Of the width. Nearer to the end, a label would be cut off.

const card = find("#traffic");
const plot = find(".plot", card);
let bars = [];
let period;
let chosen = null;

const sum = (values) => values.reduce((total, value) => total + value, 0);

function roundUp(value) {
  const scale = 10 ** Math.floor(Math.log10(value));
  return scale * [1, 2, 4, 6, 8, 10].find((factor) => factor * scale >= value);
}

// The legend counts the chosen bar, or else the whole period.
function showLegend() {
  const counted = chosen === null ? bars : [bars[chosen]];
  find(".legend", card).replaceChildren(...KINDS.map((kind) =>
    el(`li.${kind}`, el("b", number(sum(counted.map((bar) => bar[kind])))), ` ${SERIES[kind]}`)));
  setText(find(".readout", card), chosen === null ? `per ${period.per}`
    : `${period.label(bars[chosen].time)} to ${period.label(bars[chosen].time + period.step)}`);
  plot.querySelectorAll(".bar").forEach((bar, index) =>
    bar.classList.toggle("chosen", index === chosen));
}

function choose(index) {
  if (bars.length === 0) return;
  chosen = index === null ? null : Math.min(Math.max(index, 0), bars.length - 1);
  showLegend();
}

function drawBar(bar, top) {
  return el("div.bar", KINDS.filter((kind) => bar[kind]).map((kind) => {
    const part = el(`i.${kind}`);
    part.style.height = `${(100 * bar[kind]) / top}%`;
    return part;
  }));
}

// At round times of the reader's own clock.
function drawTicks(since) {
  const {tick, step, label, mark = label} = period;
  const offset = new Date().getTimezoneOffset() * MINUTE;
  const ticks = [];

  for (let time = Math.ceil((since - offset) / tick) * tick + offset; ; time += tick) {
    const share = (time - since) / (period.bars * step);

    if (share > 1 - TICK_MARGIN) return ticks;
    ticks.push(el("span", mark(time)));
    ticks.at(-1).style.left = `${100 * share}%`;
  }
}

export async function refreshChart(view) {
  const since = startOf(chartPeriod(view));
  const {buckets} = await readFor(view, "counts", {since, step: chartPeriod(view).step});
  const byTime = new Map(buckets.map((bucket) => [microseconds(bucket.time), bucket]));

  period = chartPeriod(view);
  bars = Array.from({length: period.bars}, (_, index) => {
    const time = since + index * period.step;
    return {allow: 0, synthetic: 0, deny: 0, drops: 0, ...byTime.get(time), time};
  });

  const top = roundUp(Math.max(10, ...bars.map((bar) => sum(KINDS.map((kind) => bar[kind])))));
  plot.replaceChildren(el("span.scale.top", number(top)), el("span.scale.half", number(top / 2)),
    ...bars.map((bar) => drawBar(bar, top)));
  find(".axis", card).replaceChildren(...drawTicks(since));
  choose(chosen);
}

plot.addEventListener("pointermove", ({target}) => {
  const index = [...plot.querySelectorAll(".bar")].indexOf(target.closest(".bar"));
  if (index >= 0) choose(index);
});
plot.addEventListener("pointerleave", () => choose(null));
plot.addEventListener("blur", () => choose(null));
plot.addEventListener("keydown", ({key}) => {
  const step = {ArrowLeft: -1, ArrowRight: 1}[key];
  if (step) choose((chosen ?? bars.length) + step);
});
