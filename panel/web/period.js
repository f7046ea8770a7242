// The stretch of time that a view covers.

import {DAY, HOUR, MINUTE, dayAndHour, hourAndMinute, now, weekday} from "./format.js";

const PERIODS = new Map(Object.entries({
  hour: {step: MINUTE, bars: 60, per: "minute", label: hourAndMinute, tick: 10 * MINUTE},
  day: {step: 30 * MINUTE, bars: 48, per: "half hour", label: hourAndMinute, tick: 4 * HOUR},
  week: {step: 3 * HOUR, bars: 56, per: "3 hours", label: dayAndHour, tick: DAY, mark: weekday},
}));

export const periodName = ({period}) => (PERIODS.has(period) || period === "all" ? period : "hour");

// The chart goes back a week at most.
export const chartPeriod = (view) => PERIODS.get(periodName(view)) ?? PERIODS.get("week");

export const startOf = ({step, bars}) => (Math.floor(now() / step) - bars + 1) * step;

// Two times of the reader's own take the place of the period.
export function rangeOf(view) {
  if (view.from || view.to)
    return {since: Date.parse(view.from) * 1000, until: Date.parse(view.to) * 1000};
  return view.page === "run" || view.period === "all" ? {} : {since: startOf(chartPeriod(view))};
}
