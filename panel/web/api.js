// Calls to the panel's API. The key moves from the sign-in URL to this origin's storage.

const PATIENCE_MS = 10000;

const given = new URLSearchParams(location.search).get("key");
if (given) {
  localStorage.setItem("key", given);
  history.replaceState(null, "", location.pathname);
}

async function call(target, options) {
  let reply;
  try {
    reply = await fetch(`api/${target}`, {
      ...options,
      headers: {Authorization: `Bearer ${localStorage.getItem("key")}`},
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
  } catch {
    throw new Error("The panel does not answer. Is `tower panel` still running?");
  }
  const body = await reply.json().catch(() => null);
  if (!reply.ok || !body) throw new Error(body?.error?.message ?? `HTTP ${reply.status}`);
  return body;
}

export function read(name, fields = {}) {
  const set = Object.entries(fields).filter(([, value]) => value);
  return call(`${name}?${new URLSearchParams(set)}`);
}

export const change = (name, fields) => call(name, {method: "POST", body: JSON.stringify(fields)});
