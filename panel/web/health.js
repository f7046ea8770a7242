// The walls, the vault and the audit chain: in sum, and for each host and sandbox.

import {el, find, setText, showList} from "./dom.js";
import {SECOND, ago, duration, joined, microseconds, now, plural} from "./format.js";

const REPORT_LIFETIME = 30 * SECOND;
const WALLS = {topology: "Topology", bpf: "BPF", nft: "nftables"};

const state = (tone, word, detail = "") => ({tone, word, detail});
const status = ({tone, word}, name) => el(`p.status.${tone}`, name ? `${name} ${word}` : word);
const targetsOf = (host) => [...(host.sandboxes ?? []), ...(host.pins ?? [])];

// The walls outlive their agent, but then nobody vouches for them.
const isWatched = (host) =>
  host.alive && microseconds(host.heartbeat) - microseconds(host.reported) < REPORT_LIFETIME;

function wallState(wall, target, host) {
  if (wall === "topology" && !target.sandbox) return state("idle", "not used");
  if (wall === "bpf" && target.bridge) return state("idle", "not used");
  if (!isWatched(host)) return state("warn", "unwatched");
  if (target.state === "waiting") return state("idle", "waiting");
  if (target.state !== "broken" || wall === "topology") return state("good", "holds");
  return target.broken_walls.includes(wall) ? state("bad", "broken") : state("good", "holds");
}

function wallSummary(wall, hosts) {
  const tones = hosts.flatMap((host) =>
    targetsOf(host).map((target) => wallState(wall, target, host).tone));
  const count = (tone) => tones.filter((each) => each === tone).length;
  const silent = hosts.filter((host) => !isWatched(host)).length;

  if (count("bad")) return state("bad", "Broken", `on ${plural(count("bad"), "workload")}`);
  if (silent) return state("warn", "Unwatched", `no agent on ${plural(silent, "host")}`);
  if (count("good")) return state("good", "Holding", `on ${plural(count("good"), "workload")}`);
  return state("idle", "Idle", "nothing is pinned");
}

function vaultState(host) {
  if (!isWatched(host)) return state("warn", "unknown");
  return host.vault?.status === "ok" ? state("good", "unsealed") : state("bad", host.vault?.status);
}

function vaultSummary(hosts) {
  const states = hosts.map(vaultState);
  const failed = states.find(({tone}) => tone === "bad");

  if (failed)
    return state("bad", failed.word === "sealed" ? "Sealed" : "Down", "see tower vault status");
  if (!states.length || states.some(({tone}) => tone === "warn"))
    return state("warn", "Unknown", "the agent reports it");
  return state("good", "Unsealed", `on ${plural(hosts.length, "host")}`);
}

function chainSummary(chain, hosts) {
  const damage = hosts.find((host) => host.damage)?.damage;

  if (damage) return state("bad", "Damaged", damage);
  if (!chain.intact) return state("bad", "Broken", chain.problem);
  if (!chain.done)
    return state("idle", "Checking", `${Math.floor((100 * chain.verified_through) / chain.head)}%`);
  return state("good", "Intact", `${plural(chain.rows, "row")} verified`);
}

function drawTarget(target, host) {
  const name = target.sandbox ?? target.cgroup ?? target.interface ?? target.bridge;
  const drops = Object.values(target.drops ?? {}).reduce((total, count) => total + count, 0);

  return el("li",
    el("p.titled", el("code", name), el("span.muted", joined(
      target.sandbox ? `sandbox of ${target.operator}` : "pin",
      target.started && `started ${ago(target.started)}`,
      drops && plural(drops, "drop"), target.problem))),
    Object.entries(WALLS).map(([wall, title]) => status(wallState(wall, target, host), title)));
}

function agentState(host) {
  if (isWatched(host)) return state("good", "reporting");
  return state("warn", host.reported
    ? `silent for ${duration(now() - microseconds(host.reported))}` : "not reporting");
}

function drawHost(host, chain) {
  const {tone, word} = chainSummary(chain, [host]);

  return el("li.host",
    el("div.row", el("p.titled", el("b", host.node), el("span.muted", joined(
      host.self && "this host", plural(host.chain.seq, "audit row")))),
    status(agentState(host), "Agent"), status(vaultState(host), "Vault"),
    // Only a host's own governor has the key that checks its chain.
    status(host.self ? state(tone, word.toLowerCase()) : state("idle", "checked there"), "Chain")),
    el("ul", targetsOf(host).map((target) => drawTarget(target, host))));
}

export function showHeadline(tone, text) {
  find("#headline").className = `status ${tone}`;
  setText(find("#headline"), text);
}

export function showHealth(hosts, chain) {
  const tiles = [
    ...Object.entries(WALLS).map(([wall, name]) =>
      ({title: `${name} wall`, ...wallSummary(wall, hosts)})),
    {title: "Vault", ...vaultSummary(hosts)},
    {title: "Audit chain", ...chainSummary(chain, hosts)},
  ];
  const failed = tiles.filter(({tone}) => tone === "bad");

  showList(find("#health"), tiles, ({title}) => title, (tile) =>
    el(`div.tile.${tile.tone}`, el("h2", tile.title), status(tile), el("p.muted", tile.detail)));
  showList(find("#hosts > ul"), hosts, ({id}) => id, (host) => drawHost(host, chain));

  if (failed.length)
    showHeadline("bad", joined(...failed.map(({title, word}) => `${title} ${word.toLowerCase()}`)));
  else if (tiles.some(({tone}) => tone === "warn"))
    showHeadline("warn", "An agent is not reporting");
  else showHeadline("good", "Enforcing");
}
