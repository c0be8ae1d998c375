import { expandBraces, expandGlobstars, splitParts } from './alternatives.js';
import { type Pathspec, isFile, textOf } from './area.js';
import { Budget } from './budget.js';
import { foldCase, hasExtension, Segment } from './segment.js';

/**
 * A state of a pathspec's automaton, which reads a path segment by segment. Alternatives part and
 * join again, so what comes before and after a choice is there once.
 */
interface State {
  readonly id: number;
  /** At a `**`, any segment leads back here. */
  readonly loops: boolean;
  readonly mayEnd: boolean;
  readonly moves: readonly Move[];
  /** The states that are reached without reading a segment. */
  readonly skips: readonly State[];
}

interface Move {
  readonly segment: Segment;
  readonly to: State;
  /** What the segment names, if the pathspec may end with it. A folder covers all that is under it. */
  readonly ends: 'file' | 'folder' | undefined;
}

const NONE: readonly never[] = [];
const END: State = { id: 0, loops: false, mayEnd: true, moves: NONE, skips: NONE };
/** `lib/**` is what is inside `lib`, which `lib/*` covers too. */
const ANYTHING: readonly Move[] = [{ segment: new Segment('*', true), to: END, ends: 'folder' }];

const STEPS_TO_BUILD_A_STATE = 40;
const STEPS_TO_VISIT = 3;
/** A meeting is part of the answer, so an ordinary one costs the budget nothing. */
const FREE_STEPS_OF_A_MEETING = 1_200;
const STATES_KEPT = 50_000;

/** Tells whether some file could fall under two pathspecs. It serves one request, and its budget. */
export class Matcher {
  readonly budget: Budget;
  readonly #starts = new Map<Pathspec, State>();
  #statesKept = 0;
  /** Of the automaton that is being built. */
  #lastId = 0;

  constructor(budget: Budget = new Budget()) {
    this.budget = budget;
  }

  meet(a: Pathspec, b: Pathspec): boolean {
    const { budget } = this;
    if (a === b || budget.isSpent || isFolderOf(a, b) || isFolderOf(b, a)) return true;
    const usedBefore = budget.used;
    if (this.#statesKept > STATES_KEPT) {
      this.#starts.clear();
      this.#statesKept = 0;
    }
    if (!canEndTogether(this.#startOf(a), this.#startOf(b), budget)) return false;
    budget.grant(Math.min(budget.used - usedBefore, FREE_STEPS_OF_A_MEETING));
    return true;
  }

  #startOf(pathspec: Pathspec): State {
    let start = this.#starts.get(pathspec);
    if (start) return start;
    this.#lastId = 0;
    this.#starts.set(pathspec, (start = this.#build(pathspec)));
    this.#statesKept += this.#lastId;
    return start;
  }

  /** Builds from the end, since a state must know whether the pathspec may end after it. */
  #build(pathspec: Pathspec): State {
    const isPattern = !isFile(pathspec);
    const text = textOf(pathspec);
    if (!isPattern || !text.includes('{')) {
      const texts = isPattern && text.includes('**') ? expandGlobstars(text) : [text];
      if (texts.length === 1) return this.#chain(texts[0]!, isPattern, END);
    }
    return splitParts(text).reduceRight((next, part, index, parts) => {
      // `a**` means one thing at the end of a pattern, and another before a slash.
      const texts = expandBraces(index < parts.length - 1 ? `${part}/` : part);
      const options = texts.flatMap(expandGlobstars).map((each) => this.#chain(each, true, next));
      return options.length === 1 ? options[0]! : this.#either(options);
    }, END);
  }

  #chain(path: string, isPattern: boolean, next: State): State {
    this.budget.spend(path.length);
    return foldCase(path)
      .split('/')
      .reduceRight((to, name) => {
        if (name === '' || name === '.') return to;
        if (isPattern && name === '**') return this.#state(to.mayEnd ? ANYTHING : NONE, [to], true);
        const kind = !isPattern || hasExtension(name) ? 'file' : 'folder';
        const segment = new Segment(name, isPattern);
        return this.#state([{ segment, to, ends: to.mayEnd ? kind : undefined }], NONE);
      }, next);
  }

  #either(options: readonly State[]): State {
    const moves = options.flatMap((option) => (option.loops ? NONE : option.moves));
    const skips = options.flatMap((option) => (option.loops ? option : option.skips));
    return { ...this.#state(moves, skips), mayEnd: options.some((option) => option.mayEnd) };
  }

  #state(moves: readonly Move[], skips: readonly State[], loops = false): State {
    this.budget.spend(STEPS_TO_BUILD_A_STATE);
    return { id: ++this.#lastId, loops, mayEnd: false, moves, skips };
  }
}

/** The commonest meeting needs no automaton. */
function isFolderOf(folder: Pathspec, pathspec: Pathspec): boolean {
  if (pathspec[folder.length] !== '/' || !pathspec.startsWith(textOf(folder), 1)) return false;
  return !/[*?{]/.test(folder);
}

/** Runs both automata on one path, and visits each pair of their states at most once. */
function canEndTogether(startA: State, startB: State, budget: Budget): boolean {
  if (startA.mayEnd || startB.mayEnd) return true;
  // Thirty pairs to an entry: a set of them all would outgrow the processor's cache.
  const seen = new Map<number, number>();
  const pending = [startA, startB];
  while (pending.length > 0) {
    const b = pending.pop()!;
    const a = pending.pop()!;
    // A start is built last, so no state of its automaton has a higher id.
    const pair = a.id * (startB.id + 1) + b.id;
    const word = Math.floor(pair / 30);
    const bit = 1 << (pair % 30);
    const bits = seen.get(word) ?? 0;
    if (bits & bit) continue;
    seen.set(word, bits | bit);
    budget.spend(STEPS_TO_VISIT);

    for (const skip of a.skips) pending.push(skip, b);
    for (const skip of b.skips) pending.push(a, skip);
    for (const move of a.loops ? b.moves : NONE) {
      if (move.ends === 'folder') return true;
      pending.push(a, move.to);
    }
    for (const move of a.moves) {
      if (b.loops && move.ends === 'folder') return true;
      if (b.loops) pending.push(move.to, b);
      for (const other of b.moves) {
        budget.spend(1);
        if (budget.isSpent) return true;
        if (!move.segment.meets(other.segment, budget)) continue;
        if (endsAt(move, other) || endsAt(other, move)) return true;
        pending.push(move.to, other.to);
      }
    }
  }
  return false;
}

/** A file has nothing under it, except where the other path spells it out as a folder. */
function endsAt({ ends }: Move, other: Move): boolean {
  if (ends === 'file') return other.ends !== undefined || other.segment.isSpelledOut;
  return ends === 'folder';
}
