import { compareText } from './text.js';

/** The journal's ids begin with the offset of their first event. */
export function oldestFirst(left: string, right: string): number {
  return left.length - right.length || compareText(left, right);
}

export function oldestRowFirst(left: { id: string }, right: { id: string }): number {
  return oldestFirst(left.id, right.id);
}

// Without i, l, o and u, which are misread when an id is typed.
const ALPHABET = '0123456789abcdefghjkmnpqrstvwxyz';

export function randomWord(random: () => number, length: number): string {
  let word = '';
  while (word.length < length) word += ALPHABET.charAt(Math.floor(random() * ALPHABET.length));
  return word;
}

export const DEFAULT_PROJECT = 'default';

/** Stands in for the project of a stream or a record that has none. No project can be named so. */
export const WHOLE_SERVER = '';

export function splitAgent(agent: string): { client: string; address?: string } {
  const at = agent.indexOf('@');
  return at < 0 ? { client: agent } : { client: agent.slice(0, at), address: agent.slice(at + 1) };
}

/** Whether a name in `to`, `reviewer` or `assignee` means this agent: `auth` reaches `auth@3fa1c2`. */
export function reaches(name: string, agent: string): boolean {
  return namesReaching(agent).includes(name);
}

/** The keys under which to look for what is addressed to an agent. */
export function namesReaching(agent: string): string[] {
  const { client } = splitAgent(agent);
  return client === agent ? [agent] : [agent, client];
}

/** Who hears the answer to an agent. A subagent, `PARENT/ID`, may have stopped by then. */
export function withParent(agent: string): string[] {
  const slash = agent.lastIndexOf('/');
  return slash > agent.indexOf('@') + 1 ? [agent, agent.slice(0, slash)] : [agent];
}

/** Whether two names may be one agent's: with and without its address, or as its subagents. */
export function isSameAgent(one: string, other: string): boolean {
  const [left, right] = [one, other].map((name) => name.replace(/(@[^/]+)\/.*/, '$1'));
  const covers = (name = '', agent = ''): boolean =>
    reaches(name, agent) || agent.startsWith(`${name}/`);
  return covers(left, right) || covers(right, left);
}

/** Whether a token that is held to these names, or to none, covers the agent. `ci*` is a prefix. */
export function mayActAs(agent: string, heldTo: readonly string[] | undefined): boolean {
  const fits = (held: string): boolean =>
    held.endsWith('*') ? agent.startsWith(held.slice(0, -1)) : agent === held;
  return heldTo?.some(fits) ?? true;
}
