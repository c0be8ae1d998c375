// The rows of `gh issue list --json`. What a ticket has no field for is kept in `fields`.
import { MultiMap } from '../common/collections.js';
import { invalid } from '../protocol/errors.js';
import { type Fields, isFields } from '../protocol/json.js';
import type { Backlog, Entry } from './entry.js';
import { fromTicket, type JsonRow, withoutNulls } from './json.js';
import type { Vocabulary } from './vocabulary.js';

/** What `gh issue list` stops at, unless it is given --limit. */
const DEFAULT_LIMIT = 30;

export function isIssue({ fields }: JsonRow): boolean {
  return 'number' in fields;
}

export function readIssues(rows: readonly JsonRow[], vocabulary: Vocabulary): Backlog {
  const issues = rows.filter(isIssue).map(({ fields }) => fields);
  const links = new Links(issues);
  const entries = rows.map((row) =>
    isIssue(row) ? fromIssue(row, links, vocabulary) : fromTicket(row, vocabulary),
  );
  const warning = `gh lists only ${DEFAULT_LIMIT} open issues, unless it is given --state all and --limit.`;
  const warnings = issues.length === DEFAULT_LIMIT ? [warning] : [];
  return { format: 'GitHub JSON', entries, mayBePartial: true, warnings };
}

function fromIssue({ location, fields }: JsonRow, links: Links, vocabulary: Vocabulary): Entry {
  const { number, title, body, state = 'open', labels, ...rest } = withoutNulls(fields);
  const { key: _key, status, hold, priority, paths, dependsOn, ...others } = rest;
  const { blockedBy: _blockedBy, blocking: _blocking, subIssues: _subIssues, ...kept } = others;
  if (!/^[1-9]\d*$/.test(String(number))) throw invalid(location, 'number: must be a whole number');
  if (typeof state !== 'string' || !/^(open|closed|merged)$/i.test(state.trim())) {
    throw invalid(location, `state: must be OPEN or CLOSED, not ${JSON.stringify(state)}`);
  }
  if (labels !== undefined && !Array.isArray(labels))
    throw invalid(location, 'labels: must be a list');
  const names = labels?.map((label: unknown) => (isFields(label) ? label.name : label));
  // An issue has no status but open, so teams say with a label that it must wait.
  const waiting = names?.find((name) => vocabulary.meaningOf(String(name)) === 'hold');
  const word = status ?? (isOpen(fields) ? waiting : 'done');
  const given = vocabulary.state(typeof word === 'string' ? word : JSON.stringify(word));
  const ticket = {
    key: keyOf(fields),
    title,
    body,
    status: given.status,
    hold: hold ?? given.hold,
    priority: typeof priority === 'string' ? vocabulary.priority(priority) : priority,
    paths,
    dependsOn: dependsOn ?? links.blockersOf(fields),
    fields: { ...kept, number: Number(number), labels: names },
  };
  return { location, ticket, parent: links.parentOf(fields) };
}

function keyOf({ key, number }: Fields): string {
  return (key ?? `gh-${Number(number)}`) as string;
}

function isOpen({ state }: Fields): boolean {
  return typeof state !== 'string' || /^open$/i.test(state.trim());
}

/** `gh` gives `{nodes, totalCount}`, and a filter with `--jq` often a plain list. */
function linked(given: unknown): Fields[] {
  const nodes = isFields(given) ? given.nodes : given;
  if (!Array.isArray(nodes)) return [];
  return nodes.map((node: unknown) => (isFields(node) ? node : { number: node }));
}

function repositoryOf({ url }: Fields): string | undefined {
  return typeof url === 'string' ? url.replace(/\/(issues|pull)\/\d+$/, '') : undefined;
}

/** The links among a file's issues, each of which may be told at either end. */
class Links {
  readonly #byNumber: Map<number, Fields>;
  readonly #blockers = new MultiMap<Fields | undefined, string>();
  readonly #parents = new Map<Fields | undefined, string>();

  constructor(issues: readonly Fields[]) {
    this.#byNumber = new Map(issues.map((issue) => [Number(issue.number), issue]));
    for (const issue of issues) {
      const find = (other: Fields): Fields | undefined => this.#find(other, issue);
      for (const other of linked(issue.blocking)) this.#blockers.add(find(other), keyOf(issue));
      for (const other of linked(issue.subIssues)) this.#parents.set(find(other), keyOf(issue));
      const parent = isFields(issue.parent) && find(issue.parent);
      if (parent) this.#parents.set(issue, keyOf(parent));
    }
  }

  parentOf(issue: Fields): string | undefined {
    return this.#parents.get(issue);
  }

  blockersOf(issue: Fields): string[] | undefined {
    if (!('blockedBy' in issue || 'blocking' in issue)) return undefined;
    const named = linked(issue.blockedBy).flatMap((other) => {
      const known = this.#find(other, issue);
      if (known) return [keyOf(known)];
      if (!isOpen(other)) return [];
      if (!this.#isForeign(other, issue)) return [keyOf(other)];
      return [typeof other.url === 'string' ? other.url : `${keyOf(other)} of another repository`];
    });
    return [...named, ...this.#blockers.get(issue)];
  }

  #find(other: Fields, from: Fields): Fields | undefined {
    return this.#isForeign(other, from) ? undefined : this.#byNumber.get(Number(other.number));
  }

  #isForeign(other: Fields, from: Fields): boolean {
    const [here, there] = [from, other].map(repositoryOf);
    if (here && there) return here !== there;
    const known = this.#byNumber.get(Number(other.number));
    return known !== undefined && other.title !== undefined && other.title !== known.title;
  }
}
