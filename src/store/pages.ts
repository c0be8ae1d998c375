// LMDB trusts its file. It follows a garbled page into a bus error, takes the older of its two
// header pages when the newer is zeroed, and reads its list of free pages only to write. So the
// shape of the file is checked first, with plain reads.
import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { endianness } from 'node:os';
import { damage } from './tables.js';

/** Where LMDB's fields are, in bytes, on a 64-bit little-endian machine. */
const PAGE = { number: 0, kind: 18, pointerBytes: 20, body: 24 };
const HEADER = {
  magic: 24,
  pageBytes: 48,
  freeList: 48,
  catalogue: 96,
  lastPage: 144,
  transaction: 152,
  end: 160,
};
const TREE = { root: 40, end: 48 };
const NODE = { flags: 4, keyBytes: 6, key: 8 };

const MAGIC = 0xbeefc0de;
const KIND = { branch: 1, leaf: 2, overflow: 4 };
const NODE_FLAG = { overflows: 1, isTable: 2 };
const NO_PAGE = 2n ** 64n - 1n;

const IS_LAYOUT_KNOWN = process.arch.endsWith('64') && endianness() === 'LE';

/** Throws at the first page that is missing or garbled. Of the tables' pages, it may skip all. */
export function checkPages(file: string, { tables }: { tables: boolean }): void {
  if (!IS_LAYOUT_KNOWN) return;
  const descriptor = openSync(file, 'r');
  try {
    new PageWalk(descriptor, tables).run();
  } finally {
    closeSync(descriptor);
  }
}

/** Throws unless both header pages are whole. Returns whether the file has all the pages they count. */
export function checkHeaders(file: string): boolean {
  if (!IS_LAYOUT_KNOWN) return true;
  const descriptor = openSync(file, 'r');
  try {
    const header = newestHeader(descriptor);
    const pages = Number(header.readBigUInt64LE(HEADER.lastPage)) + 1;
    return fstatSync(descriptor).size >= pages * header.readUInt32LE(HEADER.pageBytes);
  } finally {
    closeSync(descriptor);
  }
}

function newestHeader(descriptor: number): Buffer {
  const headerAt = (position: number): Buffer => {
    const header = Buffer.alloc(HEADER.end);
    if (readSync(descriptor, header, 0, HEADER.end, position) < HEADER.end) {
      throw damage(`data.mdb is cut short, at ${fstatSync(descriptor).size} bytes`);
    }
    const isWhole =
      header.readUInt32LE(HEADER.magic) === MAGIC && header.readUInt32LE(HEADER.pageBytes) >= 512;
    if (!isWhole) throw damage('a header page of data.mdb is zeroed or garbled');
    return header;
  };
  const first = headerAt(0);
  const second = headerAt(first.readUInt32LE(HEADER.pageBytes));
  // A server has committed between the two reads.
  if (!first.equals(headerAt(0))) return newestHeader(descriptor);
  // Commits write the two in turn.
  const lead =
    first.readBigUInt64LE(HEADER.transaction) - second.readBigUInt64LE(HEADER.transaction);
  if (lead !== 1n && lead !== -1n) throw damage('the header pages of data.mdb disagree');
  return lead > 0 ? first : second;
}

class PageWalk {
  readonly #descriptor: number;
  readonly #entersTables: boolean;
  readonly #header: Buffer;
  readonly #pageBytes: number;
  readonly #fileBytes: number;
  readonly #seen = new Set<number>();
  /** One buffer for each depth of the walk. */
  readonly #buffers: Buffer[] = [];

  constructor(descriptor: number, entersTables: boolean) {
    this.#descriptor = descriptor;
    this.#entersTables = entersTables;
    this.#header = newestHeader(descriptor);
    this.#pageBytes = this.#header.readUInt32LE(HEADER.pageBytes);
    this.#fileBytes = fstatSync(descriptor).size;
  }

  run(): void {
    this.#tree('the list of free pages', this.#header.subarray(HEADER.freeList), 0);
    this.#tree('the list of tables', this.#header.subarray(HEADER.catalogue), 0);
  }

  #tree(owner: string, tree: Buffer, depth: number): void {
    const root = tree.readBigUInt64LE(TREE.root);
    if (root !== NO_PAGE) this.#page(owner, Number(root), depth);
  }

  #page(owner: string, number: number, depth: number): void {
    const page = this.#read(owner, number, this.#pageBytes, depth);
    const kind = page.readUInt16LE(PAGE.kind) & 0xff;
    const pointersEnd = PAGE.body + page.readUInt16LE(PAGE.pointerBytes);
    const require = (isSound: boolean): void => {
      if (!isSound) throw garbled(owner, number);
    };
    require((kind === KIND.branch || kind === KIND.leaf) && pointersEnd <= page.length);
    for (let pointer = PAGE.body; pointer + 2 <= pointersEnd; pointer += 2) {
      const node = PAGE.body + page.readUInt16LE(pointer);
      require(node >= pointersEnd && node + NODE.key <= page.length);
      const value = node + NODE.key + page.readUInt16LE(node + NODE.keyBytes);
      require(value <= page.length);
      if (kind === KIND.branch) {
        this.#page(owner, page.readUIntLE(node, 6), depth + 1);
        continue;
      }
      const valueBytes = page.readUInt32LE(node);
      const flags = page.readUInt16LE(node + NODE.flags);
      require(flags <= NODE_FLAG.isTable);
      require(value + (flags === NODE_FLAG.overflows ? 8 : valueBytes) <= page.length);
      if (flags === NODE_FLAG.overflows) {
        this.#overflow(owner, Number(page.readBigUInt64LE(value)), valueBytes, depth + 1);
      } else if (flags === NODE_FLAG.isTable) {
        require(valueBytes === TREE.end);
        const name = page.toString('utf8', node + NODE.key, value).replaceAll('\0', '');
        if (this.#entersTables) this.#tree(`the table ${name}`, page.subarray(value), depth + 1);
      }
    }
  }

  #overflow(owner: string, number: number, valueBytes: number, depth: number): void {
    const page = this.#read(owner, number, PAGE.body + valueBytes, depth);
    if ((page.readUInt16LE(PAGE.kind) & 0xff) !== KIND.overflow) throw garbled(owner, number);
  }

  /** Reads one page of something that is `bytes` long. Every page begins with its own number. */
  #read(owner: string, number: number, bytes: number, depth: number): Buffer {
    const position = number * this.#pageBytes;
    if (position + bytes > this.#fileBytes) {
      const lacks = `it lacks page ${number}, which belongs to ${owner}`;
      throw damage(`data.mdb is cut short, at ${this.#fileBytes} bytes: ${lacks}`);
    }
    const page = (this.#buffers[depth] ??= Buffer.alloc(this.#pageBytes));
    readSync(this.#descriptor, page, 0, page.length, position);
    const isItself = Number(page.readBigUInt64LE(PAGE.number)) === number;
    if (!isItself || this.#seen.has(number)) throw garbled(owner, number);
    this.#seen.add(number);
    return page;
  }
}

function garbled(owner: string, number: number): Error {
  return damage(`page ${number} of data.mdb, which belongs to ${owner}, is zeroed or garbled`);
}
