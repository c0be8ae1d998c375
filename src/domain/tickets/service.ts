import { ignore } from '../../common/log.js';
import type { Caller } from '../../contracts/operations.js';
import type { Checked, OperationName, Output } from '../../protocol/operations/index.js';
import type { Decide } from '../../journal/decision.js';
import { withComments } from '../messages/commands.js';
import type { Project } from '../../journal/project.js';
import { type Job, jobFor, type Submission, type Writer } from '../../journal/writer.js';
import { assigneeOf } from './fold.js';
import { requireOwnReleases } from './holding.js';
import { importTickets } from './import.js';
import { listTickets } from './list.js';
import { readyNotice } from './notices.js';
import { firstReady, Slice } from './readiness.js';
import { removeTicket } from './remove.js';
import { takeTicket } from './take.js';

/** The operations on tickets that go in slices, or that depend on the caller's token. */
export class TicketService {
  readonly #writer: Writer;
  readonly #projectNamed: (name: string) => Project;
  /** Shared by the takes that are decided in one go, or a hundred would pass over a hundred. */
  #slice: Slice | undefined;

  constructor(writer: Writer, projectNamed: (name: string) => Project) {
    this.#writer = writer;
    this.#projectNamed = projectNamed;
  }

  async list(input: Checked<'tickets/list'>): Promise<Output<'tickets/list'>> {
    const slices = listTickets(this.#projectNamed(input.project), input);
    for (;;) {
      const { done, value } = slices.next();
      if (done) return value;
      await this.#writer.pause(input.project);
    }
  }

  take(input: Checked<'tickets/take'>): Promise<Output<'tickets/take'>> {
    const decide: Decide<Output<'tickets/take'>> = (project, context) => {
      const slice = this.#currentSlice();
      return withComments(() => takeTicket(project, input, context, slice))(
        project,
        input,
        context,
      );
    };
    return this.#untilFinal('tickets/take', input, () => decide);
  }

  remove(input: Checked<'tickets/remove'>, { heldTo }: Caller): Promise<Output<'tickets/remove'>> {
    const slice =
      (hasBegun: boolean): Decide<Output<'tickets/remove'>> =>
      (project, context) =>
        removeTicket(project, { ...input, heldTo, hasBegun }, context);
    // It sizes its own transactions, and must work beside a ticket that fills one.
    return this.#untilFinal('tickets/remove', input, slice, { isOwn: true });
  }

  import(input: Checked<'tickets/import'>, { heldTo }: Caller): Promise<Output<'tickets/import'>> {
    const decide: Decide<Output<'tickets/import'>> = (project, context) => {
      const decision = importTickets(project, input, context);
      if (!input.force) requireOwnReleases(decision.events ?? [], heldTo);
      return decision;
    };
    return this.#writer.submit(jobFor('tickets/import', input, decide));
  }

  /** Tells the assignees who came for a ticket in vain, once its paths are free. */
  ingested(project: Project): void {
    const { freedLanes } = project.tickets;
    for (const lane of freedLanes) this.#tellIfReady(project.name, lane).catch(ignore);
    freedLanes.clear();
  }

  async #tellIfReady(name: string, lane: string): Promise<void> {
    const assignee = assigneeOf(lane);
    const decide: Decide<boolean> = (project) => {
      const found = firstReady(project, [lane], assignee, this.#currentSlice());
      const events = typeof found === 'object' ? [readyNotice(assignee, [found])] : [];
      return { answer: found === 'unfinished', events };
    };
    while (await this.#writer.submit({ project: name, decide, isOwn: true }));
  }

  #currentSlice(): Slice {
    if (!this.#slice) queueMicrotask(() => (this.#slice = undefined));
    return (this.#slice ??= new Slice());
  }

  /** Other jobs have their turn between two slices. */
  async #untilFinal<Answer>(
    name: OperationName,
    input: Submission,
    slice: (hasBegun: boolean) => Decide<Answer>,
    options?: Pick<Job<Answer>, 'isOwn'>,
  ): Promise<Answer> {
    for (let hasBegun = false; ; hasBegun = true) {
      let provisionalAnswer: Answer | undefined;
      const job = jobFor(name, input, (project, context) => {
        const decision = slice(hasBegun)(project, context);
        if (decision.provisional) provisionalAnswer = decision.answer;
        return decision;
      });
      const answer = await this.#writer.submit({ ...job, ...options });
      if (answer !== provisionalAnswer) return answer;
    }
  }
}
