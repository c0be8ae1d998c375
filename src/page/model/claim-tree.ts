import type { Claim } from '../../client/index.js';
import { getOrCreate } from '../../common/collections.js';
import { compareText } from '../../protocol/text.js';

export interface PathNode {
  claims: Claim[];
  children: Map<string, PathNode>;
}

/** One line of the tree: a folder, or one claim on a path or a lock. */
export interface TreeRow {
  key: string;
  /** The whole path, or the lock's name. */
  path: string;
  label: string;
  depth: number;
  kind: 'lock' | 'folder' | 'leaf';
  claim?: Claim;
}

/** Splits at slashes, but not at those inside `{a/b,c}`. */
const PATTERN_SEGMENT = /(?:\{[^{}]*\}|[^/])+/g;

export function pathTreeOf(claims: readonly Claim[]): PathNode {
  const root = newNode();
  for (const claim of claims) {
    const patterns = claim.paths.map((path) => path.match(PATTERN_SEGMENT) ?? []);
    for (const segments of [...patterns, ...claim.files.map((file) => file.split('/'))]) {
      const node = segments.reduce((at, name) => getOrCreate(at.children, name, newNode), root);
      if (node.claims.at(-1) !== claim) node.claims.push(claim);
    }
  }
  return root;
}

export function lockRowsOf(claims: readonly Claim[]): TreeRow[] {
  const rows = claims.flatMap((claim) =>
    claim.locks.map((path): TreeRow => {
      return { key: `lock ${claim.id} ${path}`, path, label: path, depth: 0, kind: 'lock', claim };
    }),
  );
  return rows.sort((left, right) => compareText(left.path, right.path));
}

/** Top to bottom. A run of folders that leads to only one place shares a line. */
export function* pathRowsOf(
  parent: PathNode,
  collapsed: ReadonlySet<string>,
  prefix = '',
  depth = 0,
): Generator<TreeRow> {
  const children = [...parent.children].sort(([left], [right]) => compareText(left, right));
  for (let [label, node] of children) {
    while (node.claims.length === 0 && node.children.size === 1) {
      for (const [name, only] of node.children) [label, node] = [`${label}/${name}`, only];
    }
    const path = prefix + label;
    const line = { path, label, depth, kind: node.children.size > 0 ? 'folder' : 'leaf' } as const;
    if (node.claims.length === 0) yield { ...line, key: `folder ${path}` };
    for (const claim of node.claims) yield { ...line, key: `path ${claim.id} ${path}`, claim };
    if (!collapsed.has(path)) yield* pathRowsOf(node, collapsed, `${path}/`, depth + 1);
  }
}

function newNode(): PathNode {
  return { claims: [], children: new Map() };
}
