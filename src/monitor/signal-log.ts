import { sizeOf } from '../common/sizes.js';
import type { Replay } from '../contracts/changes.js';
import { LIMITS } from '../protocol/limits.js';
import { numberOf, type Position } from '../protocol/position.js';
import type { Signal } from '../protocol/rows.js';

/** The newest signals of one project. Cursors count from 1, so a cursor is also an index. */
export class SignalLog {
  readonly epoch: string;
  /** An estimate of the heap that its signals take. */
  bytes = 0;
  /** The JSON of each, without its cursor. */
  readonly #ring: (string | undefined)[] = [];
  #head = 0;
  #floor = 0;

  constructor(epoch: string) {
    this.epoch = epoch;
  }

  get head(): number {
    return this.#head;
  }

  /** Every signal after this cursor is kept. */
  get floor(): number {
    return this.#floor;
  }

  get newestKind(): string | undefined {
    return this.#head > this.#floor ? this.at(this.#head).kind : undefined;
  }

  append(json: string): void {
    if (this.#head - this.#floor >= LIMITS.signalsPerProject) this.#forgetOldest();
    this.#ring[this.#head++ % LIMITS.signalsPerProject] = json;
    this.bytes += sizeOf(json);
  }

  at(cursor: number): Signal {
    const json = this.#ring[(cursor - 1) % LIMITS.signalsPerProject] as string;
    return JSON.parse(`{"cursor":"${cursor}",${json.slice(1)}`) as Signal;
  }

  forgetAll(): void {
    this.#floor = this.#head;
    this.#ring.length = 0;
    this.bytes = 0;
  }

  forgetOlderHalf(): void {
    for (const kept = this.bytes / 2; this.bytes > kept;) this.#forgetOldest();
  }

  after(cursor: number, through = this.#head): Signal[] {
    const signals: Signal[] = [];
    for (let index = Math.max(cursor, this.#floor); index < through; index++) {
      signals.push(this.at(index + 1));
    }
    return signals;
  }

  /** The builder stands at `through`, which may be behind the head. */
  replay(positions: Position[], through: number): Replay {
    const verdicts = positions.map((position) => this.judge(position, through));
    const cursors = verdicts.filter((verdict) => typeof verdict === 'number');
    const lowest = cursors.reduce((a, b) => Math.min(a, b), through);
    return { verdicts, signals: this.after(lowest, through) };
  }

  /** The cursor as a number, or why it can't be served. */
  judge({ epoch, cursor }: Position, head = this.#head): number | string {
    if (epoch === '') return 'the cursor came without its epoch';
    if (epoch !== this.epoch) return 'the cursor belongs to another epoch';
    const number = numberOf(cursor);
    if (number === undefined) return 'the cursor is unreadable';
    if (number > head) return 'the cursor is from the future';
    return number < this.#floor ? 'the cursor is older than the signals that are kept' : number;
  }

  #forgetOldest(): void {
    const index = this.#floor++ % LIMITS.signalsPerProject;
    this.bytes -= sizeOf(this.#ring[index]);
    this.#ring[index] = undefined;
  }
}
