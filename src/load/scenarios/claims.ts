// Agents that take something, hold it and let it go. Each project has one thing that they contend
// for, and two witnesses: the answers that the agents got, and the project's log.
import { setTimeout as sleep } from 'node:timers/promises';
import { getOrCreate } from '../../common/collections.js';
import { BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Input } from '../../protocol/operations/index.js';
import type { Claim, FeedEvent } from '../../protocol/rows.js';
import { stopwatchMs } from '../../runtime/index.js';
import { stampedIntent } from '../digest.js';
import { Latencies } from '../figures.js';
import type { Plan } from '../plan.js';
import {
  type Agent,
  type Check,
  type LockFigures,
  LogReader,
  payloadOf,
  type Turn,
  type Workload,
} from './scenario.js';

const LOCK = 'merge:main';
/** Each of these meets the others, and none is spelled alike. */
const HOT_PATHS = ['hot', 'hot/core/index.ts', 'hot/**/*.ts', 'hot/core'];
const FOLDERS = 100;
/** Longer than any hold, and short enough that a run that is killed leaves little behind. */
const LEASE_SECONDS = 120;

type IsContended = (claim: Claim) => boolean;

/** All that is known of one project's claims. */
class ClaimWitness {
  twoHolders = 0;
  outOfOrder = 0;
  /** Claims that were granted in an answer, and have not been seen in the log. */
  readonly unlogged = new Set<string>();
  /** An agent surely holds from its answer until it sends its release. */
  readonly #holdersByAnswer = new Set<string>();
  readonly #holdersByLog = new Set<string>();
  /** The counts are of one break each, whichever witness saw it. */
  readonly #secondHolders = new Set<string>();
  /** Agents, in the order in which they joined. */
  readonly #queue = new Set<string>();
  readonly #isContended: IsContended;

  constructor(isContended: IsContended) {
    this.#isContended = isContended;
  }

  granted(claim: Claim): void {
    this.unlogged.add(claim.id);
    if (this.#isContended(claim)) this.#enter(this.#holdersByAnswer, claim);
  }

  releasing({ id }: Claim): void {
    this.#holdersByAnswer.delete(id);
  }

  /** Takes whole transactions. */
  logged(events: FeedEvent[]): void {
    const grants = events.filter(({ kind }) => kind === 'claim.granted');
    const served = new Set(grants.map(({ tx, data }) => `${tx} ${(data as Claim).agent}`));
    for (const { kind, tx, data } of events.filter(({ kind }) => /^(claim|wait)\./.test(kind))) {
      const claim = data as Claim;
      if (kind === 'claim.granted') this.unlogged.delete(claim.id);
      if (!this.#isContended(claim)) continue;
      if (kind === 'wait.joined') this.#queue.add(claim.agent);
      // A waiter that is served leaves in the same transaction, and its place is still to be judged.
      if (kind === 'wait.left' && !served.has(`${tx} ${claim.agent}`))
        this.#queue.delete(claim.agent);
      if (kind === 'claim.released' || kind === 'claim.expired')
        this.#holdersByLog.delete(claim.id);
      if (kind !== 'claim.granted') continue;
      const [first = claim.agent] = this.#queue;
      if (first !== claim.agent) this.outOfOrder += 1;
      this.#queue.delete(claim.agent);
      this.#enter(this.#holdersByLog, claim);
    }
  }

  #enter(holders: Set<string>, { id }: Claim): void {
    if (holders.size > 0) this.twoHolders = this.#secondHolders.add(id).size;
    holders.add(id);
  }
}

abstract class Holding implements Workload {
  protected readonly plan: Plan;
  protected readonly agents: Agent[];
  protected abstract readonly isContended: IsContended;
  readonly #payload: string;
  readonly #witnesses = new Map<string, ClaimWitness>();
  #logs = new Map<string, LogReader>();

  constructor(plan: Plan, agents: Agent[]) {
    this.plan = plan;
    this.agents = agents;
    this.#payload = payloadOf(plan);
  }

  abstract act(agent: Agent, stampMs: number): Promise<Turn>;

  async prepare(): Promise<void> {
    this.#logs = await LogReader.openAll(this.agents);
  }

  async check(): Promise<Check[]> {
    for (const [project, log] of this.#logs)
      for await (const events of log.pages()) this.#witnessOf(project).logged(events);
    return [
      { promise: 'never two holders', broken: this.sum(({ twoHolders }) => twoHolders) },
      { promise: 'every grant is in the log', broken: this.sum(({ unlogged }) => unlogged.size) },
    ];
  }

  protected sum(count: (witness: ClaimWitness) => number): number {
    return [...this.#witnesses.values()].reduce((sum, witness) => sum + count(witness), 0);
  }

  protected async take(
    { id, call }: Agent,
    stampMs: number,
    wanted: Pick<Input<'claims/acquire'>, 'paths' | 'locks' | 'waitSeconds'>,
    onRelease?: () => void,
  ): Promise<Turn> {
    const terms = { intent: stampedIntent(stampMs, this.#payload), ttlSeconds: LEASE_SECONDS };
    const { claim } = await call('claims/acquire', { ...id, ...wanted, ...terms });
    const witness = this.#witnessOf(id.project);
    witness.granted(claim);
    const finish = async (): Promise<void> => {
      if (this.plan.holdMs > 0) await sleep(this.plan.holdMs);
      witness.releasing(claim);
      onRelease?.();
      await call('claims/release', { ...id, claim: claim.id });
    };
    return { finish };
  }

  #witnessOf(project: string): ClaimWitness {
    return getOrCreate(this.#witnesses, project, () => new ClaimWitness(this.isContended));
  }
}

/** A share of the claims is on paths that all meet. The others are on a file of the agent's own. */
export class Claiming extends Holding {
  protected readonly isContended: IsContended = ({ paths }) =>
    paths.some((path) => HOT_PATHS.includes(path));
  #turns = 0;

  async act(agent: Agent, stampMs: number): Promise<Turn> {
    const turn = this.#turns++;
    // By chance, since claims that were evenly spaced would never collide.
    const isHot = Math.random() < this.plan.overlap;
    const own = `src/part-${turn % FOLDERS}/${agent.id.agent}.ts`;
    const paths = [isHot ? (HOT_PATHS[turn % HOT_PATHS.length] as string) : own];
    try {
      return await this.take(agent, stampMs, { paths });
    } catch (error) {
      if (isHot && error instanceof BoardcastError && error.code === 'claim_conflict')
        return { isConflict: true };
      throw error;
    }
  }
}

/** All the agents of a project queue for one lock. */
export class Locking extends Holding {
  protected readonly isContended: IsContended = ({ locks }) => locks.includes(LOCK);
  readonly #locks = new Map<string, { asking: number; releasedAtMs: number }>();
  #tally = newTally();

  begin(): void {
    this.#tally = newTally();
  }

  async act(agent: Agent, stampMs: number): Promise<Turn> {
    const lock = getOrCreate(this.#locks, agent.id.project, () => ({ asking: 0, releasedAtMs: 0 }));
    const tally = this.#tally;
    tally.longestQueue = Math.max(tally.longestQueue, ++lock.asking);
    const askedAtMs = stopwatchMs();
    const wanted = { locks: [LOCK], waitSeconds: LIMITS.waitSeconds };
    const turn = await this.take(agent, stampMs, wanted, () => {
      tally.endMs = lock.releasedAtMs = stopwatchMs();
      tally.heldMs += lock.releasedAtMs - grantedAtMs;
    }).finally(() => (lock.asking -= 1));
    const grantedAtMs = stopwatchMs();
    tally.waits.record(grantedAtMs - askedAtMs);
    tally.turns.set(agent, (tally.turns.get(agent) ?? 0) + 1);
    if (askedAtMs < lock.releasedAtMs) {
      tally.handOffs.record(grantedAtMs - lock.releasedAtMs);
      tally.handingOffMs += grantedAtMs - lock.releasedAtMs;
    }
    return turn;
  }

  override async check(): Promise<Check[]> {
    const checks = await super.check();
    return [...checks, { promise: 'served in order', broken: this.sum((it) => it.outOfOrder) }];
  }

  lockFigures(): LockFigures {
    const { handOffs, waits, longestQueue, heldMs, handingOffMs, startMs, endMs } = this.#tally;
    const turns = this.agents.map((agent) => this.#tally.turns.get(agent) ?? 0);
    const sum = (power: number): number => turns.reduce((sum, count) => sum + count ** power, 0);
    const lockMs = Math.max(1, endMs - startMs) * this.plan.projects;
    return {
      handOffs: handOffs.count,
      handOffMs: handOffs.percentiles,
      waitMs: waits.percentiles,
      longestQueue,
      held: heldMs / lockMs,
      handingOff: handingOffMs / lockMs,
      fewestTurns: Math.min(...turns),
      mostTurns: Math.max(...turns),
      fairness: sum(1) ** 2 / (turns.length * sum(2)),
    };
  }
}

function newTally(): Tally {
  const times = { heldMs: 0, handingOffMs: 0, startMs: stopwatchMs(), endMs: 0 };
  const histograms = { waits: new Latencies(), handOffs: new Latencies() };
  return { ...times, ...histograms, longestQueue: 0, turns: new Map() };
}

type Tally = Record<'heldMs' | 'handingOffMs' | 'startMs' | 'endMs' | 'longestQueue', number> &
  Record<'waits' | 'handOffs', Latencies> & { turns: Map<Agent, number> };
