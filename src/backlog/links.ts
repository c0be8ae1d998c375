// Turns the links of a tracker, which may dangle or go round, into dependencies that a board takes.
import { finish } from '../common/scheduler.js';
import { findCycle } from '../domain/tickets/cycles.js';
import { LIMITS } from '../protocol/limits.js';
import { clip, someOf } from '../protocol/text.js';
import type { CheckedBacklog, CheckedEntry } from './entry.js';

/** The tickets that are there already, each named by its key, or by its id if it has none. */
export interface Board {
  nameOf(reference: string): string | undefined;
  dependenciesOf(name: string): string[];
}

interface Node {
  entry: CheckedEntry;
  parent?: Node | undefined;
  stated: Set<string>;
  /** By its place in the file or in a tree. These give way to what is stated. */
  implied: Set<string>;
  /** The implied ones that have given way. */
  dropped: Set<string>;
  hold: string | null | undefined;
}

/** Gives the entries all that they wait for. In `order`, each key follows those that it depends on. */
export function link(
  backlog: CheckedBacklog,
  board: Board,
): { entries: CheckedEntry[]; order: string[]; warnings: string[] } {
  const all = backlog.entries.map(nodeOf);
  const nodes = new Map(all.map((node) => [node.entry.ticket.key, node]));
  const missing = new Set<string>();
  for (const node of all) {
    const absent: string[] = [];
    for (const reference of node.entry.ticket.dependsOn ?? []) {
      const name = nodes.has(reference) ? reference : board.nameOf(reference);
      if (name === undefined && backlog.mayBePartial) absent.push(reference);
      else node.stated.add(name ?? reference);
    }
    if (backlog.mayBePartial && node.entry.ticket.dependsOn) node.hold ??= null;
    if (absent.length === 0 || isDone(node)) continue;
    node.hold ??= `It waits for ${someOf(absent)}, which neither the file nor the board has`;
    for (const reference of absent) missing.add(reference);
  }
  linkFamilies(nodes);
  const { order, cut } = breakCycles(nodes, board);

  const warnings = [
    missing.size > 0 &&
      `Tickets are on hold for dependencies that neither the file nor the board has: ${someOf([...missing], 10)}.`,
    cut.length > 0 &&
      `Left out links that close a cycle through finished work: ${someOf(cut, 10)}.`,
  ].filter((warning) => warning !== false);
  const entries = all.map((node) => entryOf(node, nodes));
  return { entries, order: [...order].filter((key) => nodes.has(key)), warnings };
}

function nodeOf(entry: CheckedEntry): Node {
  const { follows, ticket } = entry;
  return {
    entry,
    stated: new Set(),
    implied: new Set(follows),
    dropped: new Set(),
    hold: ticket.hold,
  };
}

function entryOf({ entry, stated, implied, hold }: Node, nodes: Map<string, Node>): CheckedEntry {
  let all = [...new Set([...stated, ...implied])];
  if (all.length > LIMITS.pathsPerClaim) all = all.filter((key) => !isDone(nodes.get(key)));
  const dependsOn = all.length > 0 || entry.ticket.dependsOn ? all : undefined;
  const reason = hold && clip(hold, LIMITS.noteCharacters);
  return { ...entry, ticket: { ...entry.ticket, dependsOn, hold: reason } };
}

function isDone(node: Node | undefined): boolean {
  return node?.entry.ticket.status === 'done';
}

function* ancestorsOf(node: Node | undefined): Iterable<Node> {
  while ((node = node?.parent)) yield node;
}

/** A task waits for its parts, and they for whatever holds it back. */
function linkFamilies(nodes: Map<string, Node>): void {
  for (const [key, node] of nodes) {
    const parent = nodes.get(node.entry.parent ?? '');
    if (!parent || parent === node || [...ancestorsOf(parent)].includes(node)) continue;
    node.parent = parent;
    parent.implied.add(key);
  }
  const holds = new Map([...nodes.values()].map((node) => [node, node.hold]));
  for (const node of nodes.values()) {
    for (const ancestor of ancestorsOf(node)) {
      if (isDone(ancestor)) break;
      for (const other of ancestor.stated) {
        if (![...ancestorsOf(nodes.get(other))].includes(ancestor)) node.implied.add(other);
      }
      if (!holds.get(ancestor) || isDone(node)) continue;
      node.hold ??= `It is part of ${ancestor.entry.ticket.key}, which is on hold`;
    }
  }
}

/** It stops at a cycle that the file states among open tasks, which the import's rules refuse. */
function breakCycles(
  nodes: Map<string, Node>,
  board: Board,
): { order: Set<string>; cut: string[] } {
  const [order, cut] = [new Set<string>(), [] as string[]];
  const dependenciesOf = (name: string): string[] => {
    const node = nodes.get(name);
    const own = node ? [...node.stated, ...node.implied] : [];
    return own.length > 0 || node?.entry.ticket.dependsOn ? own : board.dependenciesOf(name);
  };
  for (const key of nodes.keys()) {
    for (let cycle; (cycle = finish(findCycle([key], dependenciesOf, order)));) {
      const links = cycle.slice(1).map((to, at) => ({ from: nodes.get(cycle[at]!), to }));
      const isStated = (at: number): boolean => {
        const { from, to } = links[at % links.length]!;
        return !from?.implied.has(to) || from.stated.has(to);
      };
      // Best is the one that leads to a stated link: only the task that states it leaves its place.
      const implied =
        links.find((_link, at) => !isStated(at) && isStated(at + 1)) ??
        links.find((_link, at) => !isStated(at));
      const finished = links.find(
        ({ from, to }) => from?.stated.has(to) && (isDone(from) || isDone(nodes.get(to))),
      );
      if (finished?.from) {
        finished.from.stated.delete(finished.to);
        cut.push(`${finished.from.entry.ticket.key} → ${finished.to}`);
      } else if (implied?.from) passOver(implied.from, implied.to, nodes.get(implied.to));
      else return { order, cut };
    }
  }
  return { order, cut };
}

function passOver(node: Node, key: string, passed: Node | undefined): void {
  node.implied.delete(key);
  node.dropped.add(key);
  for (const earlier of passed?.entry.follows ?? []) {
    if (!node.dropped.has(earlier)) node.implied.add(earlier);
  }
}
