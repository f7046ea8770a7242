// Numbers, times and addresses as people read them.

export const SECOND = 1e6;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const now = () => Date.now() * 1000;

// The governor gives a time as microseconds or in RFC 3339.
export const microseconds = (time) => (typeof time === "string" ? Date.parse(time) * 1000 : time);

const compact = new Intl.NumberFormat("en", {notation: "compact", maximumFractionDigits: 1});
export const number = (value) => (value < 1e4 ? value.toLocaleString("en") : compact.format(value));
export const plural = (count, one, many = `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;

const timeFormat = (options) => {
  const format = new Intl.DateTimeFormat(undefined, {hourCycle: "h23", ...options});
  return (time) => format.format(microseconds(time) / 1000);
};
const timeOfDay = timeFormat({hour: "2-digit", minute: "2-digit", second: "2-digit"});
export const hourAndMinute = timeFormat({hour: "2-digit", minute: "2-digit"});
export const dayAndHour = timeFormat({weekday: "short", hour: "2-digit", minute: "2-digit"});
const dateAndTime = timeFormat({month: "short", day: "numeric", hour: "2-digit", minute: "2-digit"});
export const weekday = timeFormat({weekday: "short"});

export const moment = (time) =>
  (new Date(time).toDateString() === new Date().toDateString() ? timeOfDay : dateAndTime)(time);

export const latency = (length) =>
  (length < SECOND ? `${Math.ceil(length / 1000)} ms` : `${(length / SECOND).toFixed(1)} s`);

export function duration(length) {
  for (const [unit, name] of [[DAY, "d"], [HOUR, "h"], [MINUTE, "min"]])
    if (length >= unit) return `${Math.floor(length / unit)} ${name}`;
  return `${Math.max(0, Math.round(length / SECOND))} s`;
}

export const remaining = (time) => duration(microseconds(time) - now());

export function ago(time) {
  const age = now() - microseconds(time);
  return age < MINUTE ? "just now" : `${duration(age)} ago`;
}

export function endpoint(host, port) {
  if (!host || !port) return host ?? "";
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

export const times = (count) => count > 1 && `×${number(count)}`;

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

const WANTS = ["model", "server_tool", "fetch", "tool", "mcp_method", "branch", "deletion",
               "method_override"];

// What a call's body asks for, from its row or its approval.
export const wantsOf = (call) => WANTS.filter((name) => call[name])
  .map((name) => `${name.replace("_", " ")} ${call[name]}`);

// The log has neither the dots of joined() nor the brackets of endpoint().
export const searchWords = (text = "") => text.replace(/[[\]]/g, "").replace(/[\s·]+/g, " ").trim();
