// Calls to the panel's API. The key moves from the sign-in URL to this origin's storage.

const PATIENCE_MS = 10000;

const given = new URLSearchParams(location.search).get("key");
if (given) {
  localStorage.setItem("key", given);
  history.replaceState(null, "", location.pathname + location.hash);
}

// The question was at fault, not Tower.
export class Rejected extends Error {}

async function call(target, options, patience = PATIENCE_MS) {
  let reply;
  try {
    reply = await fetch(`api/${target}`, {
      ...options,
      headers: {Authorization: `Bearer ${localStorage.getItem("key")}`},
      signal: AbortSignal.timeout(patience),
    });
  } catch ({name}) {
    throw new Error(name === "TimeoutError" ? "The governor does not answer. See `tower status`."
      : "The panel does not answer. Is `tower panel` still running?");
  }
  const body = await reply.json().catch(() => null);
  const Failure = body && [400, 404].includes(reply.status) ? Rejected : Error;

  if (!reply.ok || !body) throw new Failure(body?.error?.message ?? `HTTP ${reply.status}`);
  return body;
}

export function read(name, fields = {}, patience) {
  const set = Object.entries(fields).filter(([, value]) => value);
  return call(`${name}?${new URLSearchParams(set)}`, {}, patience);
}

export const change = (name, fields) => call(name, {method: "POST", body: JSON.stringify(fields)});
