import { MultiMap } from '../../common/collections.js';
import { ignore } from '../../common/log.js';
import type { Caller } from '../../contracts/operations.js';
import { BoardcastError } from '../../protocol/errors.js';
import { namesReaching } from '../../protocol/names.js';
import type { Checked, Output } from '../../protocol/operations/index.js';
import type { BoardMessage, FeedEvent } from '../../protocol/rows.js';
import type { Clock } from '../../runtime/index.js';
import type { Decide } from '../../journal/decision.js';
import { closesQuestion, sendMessage } from '../messages/commands.js';
import type { Project } from '../../journal/project.js';
import { jobFor, type Writer } from '../../journal/writer.js';
import { listNews, markRead, takeNews } from './commands.js';

interface Poll {
  project: string;
  ending?: 'timeout' | 'abandoned';
  wake?: () => void;
}

/** The calls that may wait for news or for a reply. An event wakes only those that it concerns. */
export class LongPolls {
  readonly #clock: Clock;
  readonly #writer: Writer;
  readonly #projectNamed: (name: string) => Project;
  readonly #byWaitId = new Map<string | symbol, Poll>();
  /** A topic is an addressee's name, or a question's id. */
  readonly #byTopic = new MultiMap<string, Poll>();

  constructor(clock: Clock, writer: Writer, projectNamed: (name: string) => Project) {
    this.#clock = clock;
    this.#writer = writer;
    this.#projectNamed = projectNamed;
  }

  list(input: Checked<'inbox/list'>, caller: Caller): Promise<Output<'inbox/list'>> {
    const look = (): Output<'inbox/list'> => listNews(this.#projectNamed(input.project), input);
    return this.#open(input, caller, (poll) =>
      this.#repeat(poll, namesReaching(input.for), look, hasNews),
    );
  }

  take(input: Checked<'inbox/take'>, caller: Caller): Promise<Output<'inbox/take'>> {
    const { project, agent, for: owner = agent } = input;
    const isOwn = owner === agent;
    // A read token writes nothing, except that an agent whom it names has read its own news.
    const mayMark = !caller.isReadOnly || (isOwn && caller.heldTo !== undefined);
    return this.#open(input, caller, (poll) => {
      const decide: Decide<Output<'inbox/take'>> = (state) => {
        if (poll.ending !== 'abandoned') return takeNews(state, input);
        throw abandoned();
      };
      // A retry may wait for only what is left of its time.
      const request = { ...input, waitSeconds: 0 };
      const job = { ...jobFor('inbox/take', request, decide), isCleanup: isOwn };
      const look = (): Output<'inbox/take'> | Promise<Output<'inbox/take'>> =>
        mayMark
          ? this.#writer.submit(job)
          : takeNews(this.#projectNamed(project), { ...input, agent: owner }).answer;
      return this.#repeat(poll, namesReaching(owner), look, hasNews);
    });
  }

  /** A repeat of the request sends nothing, and waits for the reply to the same question. */
  send(input: Checked<'messages/send'>, caller: Caller): Promise<Output<'messages/send'>> {
    const { project, agent } = input;
    return this.#open(input, caller, async (poll) => {
      const sent = await this.#writer.submit({
        ...jobFor('messages/send', input, (state, context) => sendMessage(state, input, context)),
        isCleanup: closesQuestion(this.#projectNamed(project), input),
      });
      if (input.waitSeconds === 0) return sent;
      const { message } = sent;
      const look = (): BoardMessage | undefined => {
        const { messages } = this.#projectNamed(project);
        return messages.get(messages.get(message.id)?.reply ?? '');
      };
      const reply = await this.#repeat(poll, [message.id], look, Boolean);
      if (!reply || poll.ending === 'abandoned') return sent;
      // At worst the asker hears the reply twice.
      await this.#writer.submit({ project, decide: markRead(agent, reply.id) }).catch(ignore);
      return { message: { ...message, reply: reply.id }, reply };
    });
  }

  ingested(project: string, events: readonly FeedEvent[]): void {
    if (this.#byWaitId.size === 0) return;
    for (const { kind, data, to = [] } of events) {
      const replyTo = kind.startsWith('message.') ? (data as BoardMessage).replyTo : undefined;
      for (const topic of replyTo === undefined ? to : [...to, replyTo]) {
        for (const poll of this.#byTopic.get(keyOf(project, topic))) poll.wake?.();
      }
    }
  }

  abandon(waitId: string): void {
    const poll = this.#byWaitId.get(waitId);
    if (poll) end(poll, 'abandoned');
  }

  /** Each is answered as if its time were up. */
  stop(): void {
    for (const poll of this.#byWaitId.values()) end(poll, 'timeout');
  }

  async #open<Answer>(
    { project, waitSeconds }: { project: string; waitSeconds: number },
    { waitId }: Caller,
    answer: (poll: Poll) => Promise<Answer>,
  ): Promise<Answer> {
    if (waitSeconds === 0) return answer({ project, ending: 'timeout' });
    const [poll, key]: [Poll, string | symbol] = [{ project }, waitId ?? Symbol()];
    const cancelTimer = this.#clock.after(waitSeconds * 1000, () => end(poll, 'timeout'));
    this.#byWaitId.set(key, poll);
    try {
      return await answer(poll);
    } finally {
      cancelTimer();
      this.#byWaitId.delete(key);
    }
  }

  /** Listens before it looks, since an event may come while a look is being committed. */
  async #repeat<Found>(
    poll: Poll,
    topics: string[],
    look: () => Found | Promise<Found>,
    isEnough: (found: Found) => boolean,
  ): Promise<Found> {
    const keys = topics.map((topic) => keyOf(poll.project, topic));
    for (const key of keys) this.#byTopic.add(key, poll);
    try {
      for (;;) {
        const woken = new Promise<void>((resolve) => (poll.wake = resolve));
        const found = await look();
        if (isEnough(found)) return found;
        if (!poll.ending) await woken;
        // Not answered as a timeout is: its caller may still be there, with a revoked token.
        if (poll.ending === 'abandoned') throw abandoned();
        if (poll.ending) return found;
      }
    } finally {
      for (const key of keys) this.#byTopic.delete(key, poll);
    }
  }
}

function end(poll: Poll, ending: Poll['ending']): void {
  if (poll.ending !== 'abandoned') poll.ending = ending;
  poll.wake?.();
}

function abandoned(): BoardcastError {
  return new BoardcastError('unavailable', 'the wait ended because its caller has gone');
}

function hasNews({ signals }: { signals: unknown[] }): boolean {
  return signals.length > 0;
}

function keyOf(project: string, topic: string): string {
  return `${project}\n${topic}`;
}
