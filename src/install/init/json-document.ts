import {
  createScanner,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from 'jsonc-parser';

export type JsonPath = (string | number)[];

/**
 * JSON as people write it, with comments and trailing commas. An edit touches only its own bytes,
 * and `remove` undoes `set` exactly, which the parser's own `modify` does not: it reformats the
 * neighbouring lines and takes their comments along.
 */
export class JsonDocument {
  #text: string;
  readonly #lineBreak: string;
  readonly #indent: string;

  constructor(text: string) {
    this.#lineBreak = /\r?\n/.exec(text)?.[0] ?? '\n';
    this.#indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
    this.#text = text;
    if (!parseTree(text))
      this.#text += `${/[^\n]$/.test(text) ? this.#lineBreak : ''}{}${this.#lineBreak}`;
    this.#root();
  }

  get text(): string {
    return this.#text;
  }

  get isEmpty(): boolean {
    return /^\s*\{\s*\}\s*$/.test(this.#text);
  }

  get(path: JsonPath): unknown {
    const node = this.#find(path);
    return node && (getNodeValue(node) as unknown);
  }

  listAt(path: JsonPath): unknown[] {
    const value = this.get(path);
    return Array.isArray(value) ? value : [];
  }

  /** Makes the objects on the way. An index past the end of a list appends to it. */
  set(path: JsonPath, value: unknown): void {
    const node = this.#find(path);
    if (node) {
      if (JSON.stringify(getNodeValue(node)) === JSON.stringify(value)) return;
      return this.#splice(node.offset, endOf(node), this.#render(value, path.length));
    }
    const [key = '', above] = [path.at(-1), path.slice(0, -1)];
    const isItem = typeof key === 'number';
    const container = this.#find(above);
    if (!container || container.type === 'null') {
      return this.set(above, isItem ? [value] : { [key]: value });
    }
    if (container.type !== (isItem ? 'array' : 'object')) {
      throw new Error(`"${above.join('.')}" must be ${isItem ? 'a list' : 'an object'}`);
    }
    const label = isItem ? '' : `${JSON.stringify(key)}: `;
    this.#append(container, label + this.#render(value, path.length), path.length);
  }

  /** The objects and lists that this leaves with nothing in them, not even a comment, go too. */
  remove(path: JsonPath): void {
    const node = this.#find(path);
    const member = node?.parent?.type === 'property' ? node.parent : node;
    if (!member?.parent) return;
    const siblings = member.parent.children ?? [];
    const previous = siblings[siblings.indexOf(member) - 1];
    const ownComma = this.#commaAfter(member);
    const comma = ownComma ?? (previous && this.#commaAfter(previous));

    if (ownComma !== undefined) this.#splice(ownComma, ownComma + 1, '');
    // Without the line break, a comment on the line above would swallow what follows the member.
    const isLineEnd = /^[ \t]*\r?\n/.test(this.#text.slice(endOf(member)));
    this.#splice(isLineEnd ? this.#blankStart(member.offset) : member.offset, endOf(member), '');
    if (ownComma === undefined && comma !== undefined) this.#splice(comma, comma + 1, '');

    const container = this.#find(path.slice(0, -1));
    const inside = container && this.#text.slice(container.offset + 1, endOf(container) - 1);
    if (inside?.trim() === '') this.remove(path.slice(0, -1));
  }

  #append(container: Node, member: string, depth: number): void {
    const closer = endOf(container) - 1;
    const place = this.#blankStart(closer);
    const last = container.children?.at(-1);
    const hasTrailingComma = last !== undefined && this.#commaAfter(last) !== undefined;
    const isCloserOnOwnLine = this.#text.slice(place, closer).includes('\n');
    const added =
      last && !isCloserOnOwnLine
        ? member.replace(/\r?\n[ \t]*/g, ' ')
        : this.#newLine(depth) + member;
    const end = last || isCloserOnOwnLine ? '' : this.#newLine(depth - 1);
    this.#splice(place, place, added + (hasTrailingComma ? ',' : '') + end);
    if (last && !hasTrailingComma) this.#splice(endOf(last), endOf(last), ',');
  }

  #root(): Node {
    const errors: ParseError[] = [];
    const root = parseTree(this.#text, errors, { allowTrailingComma: true });
    const [fault] = errors;
    if (fault) {
      const line = this.#text.slice(0, fault.offset).split('\n').length;
      throw new Error(`line ${line} is not JSON (${printParseErrorCode(fault.error)})`);
    }
    if (root?.type !== 'object') throw new Error('must hold one JSON object');
    return root;
  }

  /** Of two members with one name the last counts, as it does for the clients. */
  #find(path: JsonPath): Node | undefined {
    const child = (node: Node | undefined, key: string | number): Node | undefined => {
      if (typeof key === 'number') return node?.type === 'array' ? node.children?.[key] : undefined;
      const members = node?.type === 'object' ? node.children : undefined;
      return members?.findLast(({ children }) => children?.[0]?.value === key)?.children?.[1];
    };
    return path.reduce(child, this.#root());
  }

  #commaAfter(member: Node): number | undefined {
    const scanner = createScanner(this.#text, true);
    scanner.setPosition(endOf(member));
    scanner.scan();
    const offset = scanner.getTokenOffset();
    return this.#text[offset] === ',' ? offset : undefined;
  }

  /** Where the white space before an offset begins. Spaces that end a line belong to that line. */
  #blankStart(offset: number): number {
    const start = this.#text.slice(0, offset).trimEnd().length;
    return start + Math.max(this.#text.slice(start, offset).search(/\r?\n/), 0);
  }

  #render(value: unknown, depth: number): string {
    return JSON.stringify(value, null, this.#indent).replaceAll('\n', this.#newLine(depth));
  }

  #newLine(depth: number): string {
    return this.#lineBreak + this.#indent.repeat(depth);
  }

  #splice(start: number, end: number, text: string): void {
    this.#text = this.#text.slice(0, start) + text + this.#text.slice(end);
  }
}

export function editJson(text: string, edit: (document: JsonDocument) => void): string {
  const document = new JsonDocument(text);
  const before = document.text;
  edit(document);
  if (document.text === before) return text;
  return document.isEmpty ? '' : document.text;
}

function endOf({ offset, length }: Node): number {
  return offset + length;
}
