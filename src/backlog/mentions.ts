// Finds the files and the other tasks that a task's own words name.
import { MultiMap, unique } from '../common/collections.js';
import { keyFromTitle } from './entry.js';
import { folded, isNo } from './vocabulary.js';

const CODE_BLOCK = /^ *(```|~~~)[^]*?^ *\1/gm;
const LINK = /\[([^\][]*)\]\([^()\s]*\)(?!\/)/g;
/** A span of code, or a word. A comma in braces belongs to a pattern. */
const WORD = /`([^`\n]+)`|(?:\{[^{}\s]*\}|[^\s,;`"“”‘’<>|—，。、（）：])+/gu;

/** A name without a folder is a file's only by these, since `user.name` looks the same. */
const FILE_NAME =
  /^(?:.+\.(?:[cm]?[jt]sx?|py|rb|go|rs|java|kts?|swift|c|h|cc|cpp|hpp|cs|csproj|php|exs?|dart|lua|sh|sql|html|s?css|vue|svelte|mdx?|rst|txt|json|ya?ml|toml|ini|cfg|conf|xml|csv|lock|mod|gradle|proto|graphql|prisma|tf)|\.(?:env(?:\.\w+)*|\w+(?:rc|ignore|config|attributes))|Dockerfile|Makefile|Gemfile|LICENSE)$/;
/** Without an extension, `src/api` is told from `and/or` by its first folder. */
const USUAL_FOLDERS =
  'src lib app apps packages crates cmd internal pkg test tests docs scripts migrations public .github';
/** These lie beside the list, and are read. */
const PLANS = /^(plan|spec|research|data-model|quickstart|tasks|requirements|design|proposal)\.md$/;
const PRODUCT = /^(node|next|nuxt|vue|react|express|nest|three|chart|d3|alpine|ember)\.js$/i;
/** What follows these words is consulted, and not changed. */
const CONSULTED =
  /\b(per|see|cf\.?|like|run|following|according to|based on|similar to|(as|described|defined|specified|documented|listed) in)\s+(the\s+)?\(?$/i;
const FILE_LIST = /^[\s*_-]*(files?|paths?)[*_]*:/i;

export class PathFinder {
  readonly #folders = new Set(USUAL_FOLDERS.split(' '));
  readonly #byName = new MultiMap<string, string>();

  /** What one task spells out helps to read another's. */
  constructor(texts: readonly string[]) {
    for (const path of texts.flatMap((text) => this.#spelt(text))) {
      const names = path.split('/');
      if (names.length === 1) continue;
      this.#folders.add(names[0]!);
      this.#byName.add(names.at(-1)!, path);
    }
  }

  find(text: string): string[] {
    const paths = this.#spelt(text).map((path) => {
      const [only, ...others] = FILE_NAME.test(path) ? this.#byName.get(path) : [];
      // A file that is named in capitals, or for a tool, may well lie in the root too.
      const mayBeInRoot = /^[A-Z]+\b|^\.|\.(json|toml|ya?ml|md|txt)$/.test(path);
      return only && others.length === 0 && !mayBeInRoot ? only : path;
    });
    return unique(paths.map((path) => path.replace(/\/$/, '')));
  }

  #spelt(text: string): string[] {
    const lines = text.replace(CODE_BLOCK, '').replace(LINK, '$1').split('\n');
    return lines.flatMap((line) =>
      [...line.matchAll(WORD)].flatMap(({ 0: word, 1: code, index }) => {
        const path = trimmed(code ?? word);
        if (CONSULTED.test(line.slice(Math.max(0, index - 40), index))) return [];
        const isListed = FILE_LIST.test(line) && (code !== undefined || path.includes('/'));
        return isInRepository(path) && (isListed || this.#isPath(path)) ? [path] : [];
      }),
    );
  }

  #isPath(path: string): boolean {
    const [first = '', ...rest] = path.split('/');
    const last = rest.at(-1);
    if (last === undefined) return FILE_NAME.test(path) && !PLANS.test(path) && !PRODUCT.test(path);
    if (PRODUCT.test(first) || (PRODUCT.test(last) && /^[A-Z]/.test(first))) return false;
    return this.#folders.has(first) || FILE_NAME.test(last) || /^$|\*|\.[a-z{][\w,}]*$/.test(last);
  }
}

/** Without the punctuation of the sentence around it, and without a line or a member after it. */
function trimmed(word: string): string {
  let path = word.replace(/\\(?=[_*[\]])/g, '').replaceAll('\\', '/');
  path = path.replace(/^(\*\*|__?)(?=[^/*.])(.*[^/*])\1(?=[.:)]*$)/, '$2');
  const count = (mark: string): number => path.split(mark).length;
  for (let before = ''; path !== before;) {
    before = path;
    path = path.replace(/^'|('s|[.:!?'])$/g, '').replace(/^\(([^()]*)\)$|^\[([^\][]*)\]$/, '$1$2');
    if (count(')') > count('(')) path = path.replace(/\)$/, '');
    if (count('(') > count(')')) path = path.replace(/^\(/, '');
  }
  return path.replace(/^\.\//, '').replace(/(?<=\.\w+)(:|#).*$/, '');
}

/** Not a route, an address, a package, a command or a placeholder. */
function isInRepository(path: string): boolean {
  const isCommand = /\s/.test(path) && !/^[^\s/]+\/.*\.\w+$/.test(path);
  return !isCommand && !/^([/~@$-]|$)|[:=<>]|\.\.|…|^[\w.-]+\.(com|org|net|io|dev)\//.test(path);
}

const SAYS_SO = String.raw`depends?(?: on)?|dependent on|dependenc(?:y|ies)|deps|blocked by|prerequisites?`;
const HINTS = 'after|requires|needs';
const LEAD = new RegExp(String.raw`\b(?:(${SAYS_SO})|${HINTS})\b[\s:*_]*(tasks?\s+)?`, 'gi');
const REMARK = new RegExp(String.raw` ?[([](?:${SAYS_SO})\b[\s:]+([^()[\]]+)[)\]]`, 'gi');
const STATEMENT = /^[ *-]*(\w.{0,200}?)\b(?:depends? on|requires?|after|(blocks?|before))\b(.*)/gim;
/** An id, what may be said of it in brackets, and what joins it to the next. */
const LISTED =
  /[\s*`[#]*([a-z]*-?\d+(?:\.\d+)*[a-z]?)\b[*`\]]*(?:\s*\([^()]*\))?\s*(?:([-–—]|\.{2,3}|to\b|through\b)|(?:,\s*)?and\b|[,;&+/])?/giy;

export function withoutDependencies(text: string): string {
  return text.replace(REMARK, '');
}

export class DependencyFinder {
  readonly #ids: string[];
  readonly #places: Map<string, number>;
  readonly #letters: Set<string>;
  readonly #byTitle: Map<string, string>;

  constructor(tasks: readonly { id: string | undefined; title: string }[]) {
    this.#ids = tasks.flatMap(({ id }) => id ?? []);
    this.#places = new Map(this.#ids.map((id, index) => [unpadded(id), index]));
    this.#letters = new Set(this.#ids.map(lettersOf));
    this.#byTitle = new Map(
      tasks.map(({ id, title }) => [folded(title), id ?? keyFromTitle(title)]),
    );
  }

  /** The ids that a task says it waits for; undefined if it says nothing. */
  find(text: string): string[] | undefined {
    const prose = text.replace(CODE_BLOCK, '');
    const byId = [...prose.matchAll(LEAD)].flatMap(({ 0: lead, 1: saysSo, 2: noun, index }) => {
      const ids = this.#listAt(prose.slice(index + lead.length));
      // "After 3 retries" names no task.
      return saysSo || noun ? ids : ids.filter(lettersOf);
    });
    const remarks = [...prose.matchAll(REMARK)].map(([, names = '']) => names);
    const named = [...byId, ...remarks.flatMap((names) => this.#titled(names))];
    return named.length > 0 || remarks.some(isNo) ? named : undefined;
  }

  /** From lines of their own, such as "T003 depends on T001" and "T001 blocks T002, T003". */
  toldApart(markdown: string): MultiMap<string, string> {
    const told = new MultiMap<string, string>();
    const known = (text: string): string[] =>
      this.#listAt(text).filter((id) => lettersOf(id) && this.#places.has(unpadded(id)));
    for (const [, left = '', blocks, right = ''] of markdown.matchAll(STATEMENT)) {
      const [waiting, awaited] = blocks ? [right, left] : [left, right];
      for (const id of known(waiting)) for (const other of known(awaited)) told.add(id, other);
    }
    return told;
  }

  #listAt(text: string): string[] {
    const ids: string[] = [];
    let rangeStart: number | undefined;
    for (const [, id = '', range] of text.matchAll(LISTED)) {
      if (!this.#letters.has(lettersOf(id))) break;
      const place = this.#places.get(unpadded(id));
      if (rangeStart !== undefined && place) ids.push(...this.#ids.slice(rangeStart + 1, place));
      ids.push(this.#ids[place ?? -1] ?? id);
      rangeStart = range ? place : undefined;
    }
    return ids;
  }

  /** Among tasks with ids, other words in such a remark are prose, as in "all of the above". */
  #titled(names: string): string[] {
    if (isNo(names)) return [];
    const titles = this.#byTitle.has(folded(names)) ? [names] : names.split(/[,;]| and /);
    return titles.flatMap((title) => {
      const unknown = this.#ids.length === 0 && title.trim() ? keyFromTitle(title.trim()) : [];
      return this.#byTitle.get(folded(title)) ?? unknown;
    });
  }
}

function unpadded(id: string): string {
  return id.toUpperCase().replace(/(?<!\d)0+(?=\d)|-/g, '');
}

function lettersOf(id: string): string {
  return id.toUpperCase().replace(/-?\d.*/, '');
}
