// One ticket, from its taking until it has landed, is on hold, or is given back. The job keeps the
// ticket between attempts, so that it comes back to the machine that has its worktree.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BoardcastClient, CallInput, Landing, Ticket } from '../client/index.js';
import { unique } from '../common/collections.js';
import { ignore } from '../common/log.js';
import { counted, span } from '../common/wording.js';
import { shortCommit } from '../domain/landings/landing.js';
import { nameOf } from '../domain/tickets/ticket.js';
import { branchName } from '../git/branches.js';
import { statusOf } from '../git/run.js';
import { commitNamed, landedAs } from '../git/work.js';
import { heldByOthers } from '../hook/board.js';
import { cloneName } from '../hook/identity.js';
import { LeaseKeeper } from '../hook/lease-keeper.js';
import { answersFor } from '../hook/sessions.js';
import { recordWork } from '../hook/work.js';
import type { ShellResult } from '../land/command.js';
import { fallbackIdentity } from '../land/merging.js';
import { outcomeOf } from '../land/request.js';
import { messageOf } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { Question } from '../protocol/rows.js';
import { clip, oneLine, shellWord, someOf } from '../protocol/text.js';
import type { Failure } from './health.js';
import { Job, type Surroundings } from './job.js';
import { lock } from './locks.js';
import { type Taken, workPrompt } from './prompts.js';
import { giveBack, unlessOvertaken } from './roster.js';
import type { Ending, Order } from './runner.js';
import { takeWiringBack } from './wiring.js';
import { TaskWorktree } from './worktree.js';

type Outcome =
  | { kind: 'left' }
  | { kind: 'asked'; question: Question }
  | { kind: 'queued'; landing: Landing }
  /** The client or the machine may be at fault. */
  | ({ kind: 'failed' } & Failure)
  /** The agent ended well, but its work can't be queued. */
  | { kind: 'unfit'; reason: string; paths?: string[] };

const LONGEST_BACKOFF_MS = 5 * 60_000;
const REASON_CHARACTERS = 1_200;
const AWAITS = 'waits for an answer to';

/** The question whose answer lifts this ticket's hold, if a crew set that. */
export function awaitedBy({ hold = '' }: Ticket): string | undefined {
  return hold.startsWith(AWAITS) ? /\b(m\w+-\w+):/.exec(hold)?.[1] : undefined;
}

/** Lifts that hold, if the question has its answer. */
export async function resumeIfAnswered({ call }: BoardcastClient, ticket: Ticket): Promise<void> {
  const [question] = (await call('messages/list', { message: awaitedBy(ticket) })).messages;
  if (!question?.reply) return;
  const [reply] = (await call('messages/list', { message: question.reply })).messages;
  // The next agent is given the ticket's comments, and no other messages.
  if (reply && reply.ticket !== ticket.id) {
    const text = `${question.agent} asked: ${clip(question.text, LIMITS.noteCharacters)}\n\n${reply.agent} answered: ${reply.text}`;
    await call('messages/send', { ticket: ticket.id, text: clip(text, LIMITS.messageCharacters) });
  }
  await call('tickets/update', { ticket: ticket.id, ifVersion: ticket.version, hold: null });
}

/** An agent that fell silent says nothing of its ticket: its machine or its crew may have died. */
function failuresOf({ failures = 0, attempts = [] }: Ticket): number {
  const recent = failures > 0 ? attempts.slice(-failures) : [];
  return failures - recent.filter(({ cause }) => cause === 'abandoned').length;
}

export class TicketJob extends Job {
  readonly #id: string;
  readonly #place: TaskWorktree;
  readonly #leases: LeaseKeeper;
  #taken: Taken;

  constructor(crew: Surroundings, agent: string, taken: Taken) {
    const { ticket } = taken;
    super(crew, agent, { label: nameOf(ticket), title: ticket.title, ticket: ticket.id });
    this.#id = ticket.id;
    this.#place = TaskWorktree.of(crew.clone, ticket);
    this.#leases = new LeaseKeeper(this.client);
    this.#taken = taken;
    if (taken.claim) this.#leases.keep(taken.claim);
  }

  async run(): Promise<void> {
    let unlock = ignore;
    try {
      // Its last agent may still be ending.
      unlock = await lock(join(this.#place.logs, 'lock'), this.crew.halted);
      if (await this.#holdIfSpent()) return this.crew.refund();
      while (await this.#goesOnAfter(await this.#attempt())) {
        if (!(await this.#awaitPlace()) || !(await this.#retake())) break;
      }
    } catch (error) {
      if (!this.crew.halted.aborted) throw error;
    } finally {
      this.phase = 'finishing';
      this.#leases.stop();
      await this.#leave().finally(unlock);
    }
  }

  async #attempt(): Promise<Outcome> {
    const { crew, agent } = this;
    const [place, { ticket }] = [this.#place, this.#taken];
    try {
      const { tip, settings } = await crew.main.look();
      if (place.exists) await takeWiringBack(place.worktree);
      const earlier = ticket.work?.landedAs ? undefined : ticket.work?.commit;
      const standing = await place.open(tip, earlier, crew.hasClient);
      const [log, failures] = [place.log(1), failuresOf(ticket)];
      this.say(
        failures > 0 ? `attempt ${failures + 1} of ${crew.attempts}` : `started: ${this.title}`,
      );
      const main = settings.push ? crew.main.remoteName : crew.main.name;
      const setting = { main, check: settings.check, folder: place.worktree.root };

      const work = async (order: Order, setup: ShellResult | undefined): Promise<Outcome> => {
        // With work in it, the ticket's own change may have broken the setup.
        if (setup && !standing.hasWork) {
          return { kind: 'failed', reason: `the setup failed: ${endOf(setup.output)}` };
        }
        const prompt = workPrompt(
          this.#taken,
          { ...standing, setupOutput: setup?.output },
          setting,
        );
        const before = await place.stamp();
        this.phase = 'working';
        const ending = await crew.runner.run(order, prompt, true);
        const wasStopped = order.signal.aborted;
        const isInstant = !!ending.failure && failures === 0 && before === (await place.stamp());
        return this.#handIn({ ...order, signal: crew.stopped }, ending, { wasStopped, isInstant });
      };
      const order = {
        agent,
        place,
        settings,
        log,
        variables: { BOARDCAST_TICKET: this.label },
        isWaiting: () => this.isAsking,
        onDoing: (line: string) => void (this.doing = line),
      };
      return await this.whileWanted(
        () => this.#isUnwanted(),
        (signal) =>
          crew.runner.withSetup({ ...order, signal }, work).catch((error: unknown) => {
            if (error === signal.reason) return { kind: 'left' } as const;
            throw error;
          }),
      );
    } catch (error) {
      return { kind: 'failed', reason: messageOf(error) };
    }
  }

  async #isUnwanted(): Promise<boolean> {
    if (this.crew.isCrowdedOut(this)) return true;
    // An agent that has finished its own ticket may have its last word.
    const isLost = (ticket: Ticket | undefined): boolean =>
      !this.#isOurs(ticket) && !(ticket?.status === 'done' && ticket.assignee === this.agent);
    return isLost(this.crew.tickets.get(this.#id)) && isLost(await this.#read());
  }

  async #handIn(
    order: Order,
    { failure, said, ...ending }: Ending,
    { wasStopped, isInstant }: { wasStopped: boolean; isInstant: boolean },
  ): Promise<Outcome> {
    const { client, crew } = this;
    const failed = (what: string): Outcome => {
      const reason = `the agent ${what}${said ? `: ${said}` : ''}`;
      return { kind: 'failed', reason, run: { ...ending, isInstant } };
    };
    // A failure may pause the crew, so the place is kept until that is known.
    if (!failure) this.phase = 'finishing';
    const [ticket, { blackboard }] = await Promise.all([
      this.#read(),
      client.call('blackboard/get', { brief: true }),
    ]);
    if (!this.#isOurs(ticket)) return { kind: 'left' };
    const question = this.questionOn(blackboard);
    if (question) return { kind: 'asked', question };
    if (wasStopped || (failure && crew.runner.isOverBudget)) return { kind: 'left' };
    const queued = blackboard.landings.find((landing) => landing.ticket === this.#id);
    if (failure) return queued ? { kind: 'queued', landing: queued } : failed(failure);

    const unfit = await this.#commit(order, ticket);
    if (unfit) return unfit;
    const landing = await this.#queue();
    if (!landing) return failed('ended with nothing changed');
    crew.health.succeeded();
    return { kind: 'queued', landing };
  }

  /** Nothing if main has it all. The worktree is clean and the crew's own, so git is asked little. */
  async #queue(): Promise<Landing | undefined> {
    const { client, crew } = this;
    const { worktree } = this.#place;
    const [commit, { tip }] = await Promise.all([
      commitNamed(worktree, 'HEAD'),
      crew.main.look({ fetch: false }),
    ]);
    if (!commit || (await landedAs(worktree, commit, tip))) return undefined;
    const branch = branchName(worktree) ?? 'HEAD';
    const [ticket, subject] = [this.#id, clip(this.title, LIMITS.summaryCharacters)];
    await client.call('tickets/record', {
      ticket,
      work: { branch, commit, folder: worktree.root },
    });
    const request = { ticket, branch, commit, subject, clone: cloneName(worktree) };
    return (await client.call('landings/request', request)).landing;
  }

  /** With the repository's own hooks, as the agent would have. */
  async #commit(order: Order, { title, paths }: Ticket): Promise<Outcome | undefined> {
    const place = this.#place;
    const obstacle = await place.obstacle();
    if (obstacle) return { kind: 'unfit', reason: obstacle };
    const files = (await statusOf(place.folder)).dirty.map(({ file }) => file);
    if (files.length === 0 && !place.isMerging) return undefined;

    const held = place.isMerging ? [] : await heldByOthers(this.client, this.agent, files);
    if (held.length > 0) {
      const theirs = unique(held.map(({ file }) => file));
      const reason = `it changed ${someOf(theirs)}, which ${held[0]?.claim.agent} holds`;
      // With these among its paths, it is ready again only when they are free.
      return { kind: 'unfit', reason, paths: [...paths, ...theirs.slice(0, LIMITS.filesNamed)] };
    }
    const identity = (await fallbackIdentity(place.worktree)).map(shellWord);
    const line = ['git add --all && git', ...identity, 'commit --quiet --allow-empty --file -'];
    const message = `${clip(oneLine(title), LIMITS.summaryCharacters)}\n\nTicket: ${oneLine(this.label)}\n`;
    const commit = (): Promise<ShellResult> =>
      this.crew.runner.shell(order, line.join(' '), message);
    let result = await commit();
    // A hook may have mended the files, as formatters do, or have found the server restarting.
    if (result.exitCode !== 0) result = await this.#read().then(commit);
    if (result.exitCode === 0) return undefined;
    return { kind: 'unfit', reason: `its work could not be committed: ${endOf(result.output)}` };
  }

  /** Tells the board of an attempt, and says whether there is to be another. */
  async #goesOnAfter(outcome: Outcome): Promise<boolean> {
    const { crew } = this;
    if (outcome.kind === 'left') return false;
    if (outcome.kind === 'queued') return this.#comesBack(outcome.landing);
    if (crew.halted.aborted) return false;
    const endedAtMs = Date.now();
    const excusing =
      outcome.kind === 'failed' && crew.health.excuses(this.#id, outcome, crew.halted);
    this.phase = 'resting';
    if (await excusing) {
      crew.refund();
      return false;
    }
    await this.#recordWork();
    if (outcome.kind === 'asked') {
      const { id, text } = outcome.question;
      await this.#hold(`${AWAITS} ${id}: ${text}`, { interrupted: true });
      return false;
    }

    const ticket = await this.#read();
    if (!this.#isOurs(ticket) || crew.halted.aborted) return false;
    const [reason, failures] = [clip(outcome.reason, REASON_CHARACTERS), failuresOf(ticket) + 1];
    if (failures >= crew.attempts) {
      await this.#hold(this.#spent(failures, reason), { reason });
      return false;
    }
    const paths = outcome.kind === 'unfit' ? outcome.paths : undefined;
    await this.#putBack({ reason, paths, assignee: paths ? null : this.agent });
    const backoffMs = Math.min(crew.backoffMs * 2 ** (failures - 1), LONGEST_BACKOFF_MS);
    this.say(`${reason} (again ${paths ? 'when that is free' : `in ${span(backoffMs / 1_000)}`})`);
    if (paths || !(await this.#retake())) return false;
    await sleep(Math.max(0, endedAtMs + backoffMs - Date.now()), undefined, {
      signal: crew.halted,
    });
    return true;
  }

  async #comesBack({ id, commit }: Landing): Promise<boolean> {
    this.say(`queued ${shortCommit(commit)}`);
    this.phase = 'landing';
    const { state, reason } = await outcomeOf(this.client, id, { signal: this.crew.stopped });
    this.phase = 'finishing';
    if (state === 'landed') return false;
    this.say(`${state === 'returned' ? 'came back' : 'was withdrawn'}: ${reason}`);
    return state === 'returned' && (await this.#retake()) && !(await this.#holdIfSpent());
  }

  async #awaitPlace(): Promise<boolean> {
    const { crew } = this;
    this.phase = 'ready';
    while (this.phase === 'ready' && !crew.halted.aborted) await crew.changed();
    return this.hasPlace;
  }

  /** Brings its comments and its landing up to date, and its claim if it had been put back. */
  async #retake(): Promise<boolean> {
    const before = await this.#read();
    if (before?.assignee !== this.agent) return false;
    const taken = await this.client
      .call('tickets/take', { ticket: this.#id })
      .catch(unlessOvertaken);
    if (!taken?.ticket) return false;
    this.#taken = { ...taken, ticket: taken.ticket };
    if (taken.claim) this.#leases.keep(taken.claim);
    return true;
  }

  async #holdIfSpent(): Promise<boolean> {
    const { ticket } = this.#taken;
    const failures = failuresOf(ticket);
    if (failures < this.crew.attempts) return false;
    const reason = clip(ticket.attempts?.at(-1)?.reason ?? '', REASON_CHARACTERS);
    await this.#hold(this.#spent(failures, reason), { interrupted: true });
    return true;
  }

  #spent(failures: number, reason: string): string {
    const log = existsSync(this.#place.log()) ? `. Its log: ${this.#place.log()}` : '';
    return `${counted(failures, 'attempt')} failed; at the last, ${reason.replace(/\.$/, '')}${log}`;
  }

  async #hold(why: string, how: { reason: string } | { interrupted: true }): Promise<void> {
    const hold = clip(why, LIMITS.noteCharacters);
    await this.#putBack({ hold, assignee: null, ...how });
    this.say(`on hold: ${hold}`);
  }

  async #putBack(changes: Omit<CallInput<'tickets/update'>, 'ticket'>): Promise<void> {
    const move = { ticket: this.#id, status: 'todo', ifAssignee: this.agent } as const;
    await this.client.call('tickets/update', { ...move, ...changes }).catch(unlessOvertaken);
  }

  async #leave(): Promise<void> {
    const { agent, client, crew } = this;
    const ticket = await this.#read();
    if (ticket?.status === 'doing') await this.#recordWork();
    await giveBack(client, (name) => answersFor(agent, name), ticket ? [ticket] : []);
    if (ticket && ticket.status !== 'done') return;
    const { tip } = await crew.main.look({ fetch: false });
    const isGone = await this.#place.removeIfLanded(tip).catch(() => false);
    if (!isGone) this.say(`${this.#place.folder} is kept, since main lacks some of its work`);
  }

  async #recordWork(): Promise<void> {
    if (this.#place.exists) await recordWork(this.client, this.#place.worktree).catch(ignore);
  }

  async #read(): Promise<Ticket | undefined> {
    return (await this.client.call('tickets/list', { ticket: this.#id })).tickets[0];
  }

  #isOurs(ticket: Ticket | undefined): ticket is Ticket & { assignee: string } {
    const isUnderWay = ticket?.status === 'doing' || ticket?.status === 'review';
    return isUnderWay && ticket.assignee === this.agent && ticket.hold === undefined;
  }
}

function endOf(output: string): string {
  return oneLine(output).slice(-300);
}
