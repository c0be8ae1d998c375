// One run of an agent that reviews a queued commit, in a worktree that is thrown away.
import type { Review } from '../client/index.js';
import { nameOf } from '../domain/tickets/ticket.js';
import { LeaseKeeper } from '../hook/lease-keeper.js';
import { answersFor } from '../hook/sessions.js';
import { messageOf } from '../protocol/errors.js';
import type { Claim, OpenReview } from '../protocol/rows.js';
import type { Failure } from './health.js';
import { Job, type Surroundings } from './job.js';
import { reviewPrompt } from './prompts.js';
import { giveBack } from './roster.js';
import { TaskWorktree } from './worktree.js';

/** Whoever holds it is giving that review, so no other crew does. */
export function reviewLock(id: string): string {
  return `review:${id}`;
}

export class ReviewJob extends Job {
  readonly #review: OpenReview;
  readonly #claim: Claim;
  /** How many runs gave no verdict, by review. */
  readonly #failures: Map<string, number>;

  constructor(crew: Surroundings, claim: Claim, review: OpenReview, failures: Map<string, number>) {
    const ticket = crew.tickets.get(review.ticket ?? '');
    const label = `review of ${ticket ? nameOf(ticket) : review.id}`;
    super(crew, claim.agent, { label, title: review.subject, ticket: review.ticket });
    [this.#review, this.#claim, this.#failures] = [review, claim, failures];
  }

  async run(): Promise<void> {
    const { agent, client, crew } = this;
    const { id } = this.#review;
    const place = new TaskWorktree(crew.clone, agent);
    const leases = new LeaseKeeper(client);
    leases.keep(this.#claim);
    try {
      const failure = await this.#attempt(place).catch((error) => ({ reason: messageOf(error) }));
      const review = await this.#read();
      if (review?.answeredBy === agent) {
        crew.health.succeeded();
        return this.say(review.verdict === 'approve' ? 'approved' : 'asked for changes');
      }
      if (!isOpen(review) || crew.halted.aborted || crew.runner.isOverBudget) return;
      const excusing = crew.health.excuses(id, failure, crew.halted);
      this.phase = 'resting';
      if (await excusing) return crew.refund();
      const count = (this.#failures.get(id) ?? 0) + 1;
      this.#failures.set(id, count);
      const next = count < crew.attempts ? 'trying again' : 'it is left to a person';
      this.say(`${failure.reason} (${next}; its log: ${place.log()})`);
    } finally {
      this.phase = 'finishing';
      leases.stop();
      await place.discard().catch((error) => this.say(messageOf(error)));
      await giveBack(client, (name) => answersFor(agent, name), []);
    }
  }

  /** Gives what went wrong, should there be no verdict. */
  async #attempt(place: TaskWorktree): Promise<Failure> {
    const { agent, client, crew } = this;
    const review = this.#review;
    const ticket = crew.tickets.get(review.ticket ?? '');
    const [{ settings }, { change }] = await Promise.all([
      crew.main.look({ fetch: false }),
      client.call('diffs/get', { review: review.id }),
      place.checkOut(review.commit ?? ''),
    ]);
    const main = settings.push ? crew.main.remoteName : crew.main.name;
    const setting = { main, check: settings.check, folder: place.folder };
    const order = {
      agent,
      place,
      settings,
      log: place.log(1),
      variables: { BOARDCAST_TICKET: ticket && nameOf(ticket), BOARDCAST_REVIEW: review.id },
      onDoing: (line: string) => void (this.doing = line),
    };
    this.say('started');
    const { failure, said, ...ending } = await this.whileWanted(
      () => this.#isUnwanted(),
      (signal) =>
        crew.runner.withSetup({ ...order, signal }, (prepared) => {
          this.phase = 'working';
          return crew.runner.run(prepared, reviewPrompt(review, ticket, change, setting), false);
        }),
    );
    const reason = `the reviewer ${failure ?? 'gave no verdict'}${said ? `: ${said}` : ''}`;
    return { reason, run: { ...ending, isInstant: false } };
  }

  /** A reviewer that has given its verdict may have its last word. */
  async #isUnwanted(): Promise<boolean> {
    if (this.crew.board?.reviews.some(({ id }) => id === this.#review.id)) return false;
    const review = await this.#read();
    return !isOpen(review) && review?.answeredBy !== this.agent;
  }

  async #read(): Promise<Review | undefined> {
    return (await this.client.call('reviews/list', { review: this.#review.id })).reviews[0];
  }
}

function isOpen(review: Review | undefined): boolean {
  return review?.state === 'open' && !review.stale;
}
