// The services, the walls, the vault and the audit chain: in sum, and for each host and run.

import {read} from "./api.js";
import {chain} from "./chain.js";
import {el, find} from "./dom.js";
import {SECOND, ago, duration, joined, microseconds, now, plural} from "./format.js";
import {showList} from "./list.js";
import {runAddress} from "./view.js";

const REPORT_LIFETIME = 15 * SECOND;
const SERVICES = {
  governor: "Governor", gateway: "Gateway", vaultd: "vaultd", agent: "tower-agent",
  sandbox: "Sandbox service",
};
const WALLS = {topology: "Topology", bpf: "BPF", nft: "nftables"};

const state = (tone, word, detail = "") => ({tone, word, detail});
const status = ({tone, word}, name) => el(`p.status.${tone}`, name ? `${name} ${word}` : word);
const targetsOf = (host) => [...(host.sandboxes ?? []), ...(host.pins ?? [])];

// The walls outlive tower-agent, but then nobody vouches for them, or for the other services.
const isWatched = (host) => host.alive && host.services?.agent !== "stopped" &&
  microseconds(host.heartbeat) - microseconds(host.reported) < REPORT_LIFETIME;

function serviceState(service, host) {
  if (service === "governor") return host.alive ? state("good", "running") : state("warn", "silent");
  if (service === "agent" && !isWatched(host)) return state("warn", describeSilence(host));

  const word = isWatched(host) && host.services?.[service];
  if (!word) return state("idle", "unknown");
  return state(word === "running" ? "good" : "bad", word);
}

function describeSilence({services, reported}) {
  if (services?.agent === "stopped") return "stopped";
  return reported ? `silent for ${duration(now() - microseconds(reported))}` : "not reporting";
}

// vaultd has a tile of its own.
function servicesSummary(hosts) {
  const states = hosts.flatMap((host) => Object.entries(SERVICES)
    .filter(([service]) => service !== "vaultd")
    .map(([service, name]) => ({...serviceState(service, host), name, host})));
  const worst = states.find(({tone}) => tone === "bad") ?? states.find(({tone}) => tone === "warn");

  if (!worst) return state("good", "Running", `on ${plural(hosts.length, "host")}`);
  const word = `${worst.name} ${worst.word}`;
  return {...state(worst.tone, word, `on ${worst.host.node}`), headline: word};
}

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
  if (silent) return state("warn", "Unwatched", `no tower-agent on ${plural(silent, "host")}`);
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
    return state("warn", "Unknown", "tower-agent reports it");
  return state("good", "Unsealed", `on ${plural(hosts.length, "host")}`);
}

function chainSummary(hosts) {
  const damage = hosts.find((host) => host.damage)?.damage;

  if (damage) return state("bad", "Damaged", damage);
  if (!chain) return state("idle", "Checking");
  if (!chain.intact) return state("bad", "Broken", chain.problem);
  if (!chain.done)
    return state("idle", "Checking", `${Math.floor((100 * chain.verified_through) / chain.head)}%`);
  return state("good", "Intact", `${plural(chain.rows, "row")} verified`);
}

function drawTarget(target, host) {
  const name = target.sandbox ?? target.cgroup ?? target.interface ?? target.bridge;
  const title = el("code", target.sandbox ? el("a", {href: runAddress(name)}, name) : name);
  const drops = Object.values(target.drops ?? {}).reduce((total, count) => total + count, 0);

  return el("li",
    el("p.titled", title, el("span.muted", joined(
      target.sandbox ? `run of ${target.operator}` : "pin",
      target.started && `started ${ago(target.started)}`,
      drops && plural(drops, "drop"), target.problem))),
    Object.entries(WALLS).map(([wall, label]) => status(wallState(wall, target, host), label)));
}

function drawHost(host) {
  const {tone, word} = chainSummary([host]);

  return el("li.host",
    el("div.row",
      el("p.titled", el("b", host.node),
        el("span.muted", joined(host.self && "this host", plural(host.chain.seq, "audit row")))),
      Object.entries(SERVICES).map(([service, name]) => status(serviceState(service, host), name)),
      status(vaultState(host), "Vault"),
      // Only a host's own governor has the key that checks its chain.
      status(host.self ? state(tone, word.toLowerCase()) : state("idle", "checked there"), "Chain")),
    el("ul", targetsOf(host).map((target) => drawTarget(target, host))));
}

let known; // The hosts, once the governor has named them.

export const isFleet = () => known?.length > 1;
export const nameOfNode = (id) => known?.find((host) => host.id === id)?.node;

const tilesOf = (hosts) => [
  {title: "Services", ...servicesSummary(hosts)},
  ...Object.entries(WALLS).map(([wall, name]) =>
    ({title: `${name} wall`, ...wallSummary(wall, hosts)})),
  {title: "Vault", ...vaultSummary(hosts)},
  {title: "Audit chain", ...chainSummary(hosts)},
];

// A silent tower-agent also turns other tiles amber, and the first tile names it.
export function headlineOfHealth() {
  if (!known) return state("idle", "Connecting");
  const tiles = tilesOf(known);
  const name = ({headline, title, word}) => headline ?? `${title} ${word.toLowerCase()}`;
  const failed = tiles.filter(({tone}) => tone === "bad");
  const doubtful = tiles.find(({tone}) => tone === "warn");

  if (failed.length) return state("bad", joined(...failed.map(name)));
  return doubtful ? state("warn", name(doubtful)) : state("good", "Enforcing");
}

export async function refreshHosts() {
  known = (await read("hosts")).hosts;
  showList(find("#health"), tilesOf(known), ({title}) => title, (tile) =>
    el(`div.tile.${tile.tone}`, el("h2", tile.title), status(tile), el("p.muted", tile.detail)));
  showList(find("#hosts > ul"), known, ({id}) => id, drawHost);
}
