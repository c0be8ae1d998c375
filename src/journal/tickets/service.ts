import type { Caller } from '../../contracts/operations.js';
import type { Checked, OperationName, Output } from '../../protocol/operations/index.js';
import type { Clock } from '../../runtime/index.js';
import type { Decide } from '../decision.js';
import { withComments } from '../messages/commands.js';
import type { Project } from '../project.js';
import { type Job, jobFor, type Submission, type Writer } from '../writer.js';
import { requireOwnReleases } from './holding.js';
import { importTickets } from './import.js';
import { listTickets } from './list.js';
import { Slice } from './readiness.js';
import { removeTicket } from './remove.js';
import { takeTicket } from './take.js';

/** The operations on tickets that go in slices, or that depend on the caller's token. */
export class TicketService {
  readonly #clock: Clock;
  readonly #writer: Writer;
  readonly #projectNamed: (name: string) => Project;
  /** Shared by the takes that are decided in one go, or a hundred would pass over a hundred. */
  #slice: Slice | undefined;

  constructor(clock: Clock, writer: Writer, projectNamed: (name: string) => Project) {
    this.#clock = clock;
    this.#writer = writer;
    this.#projectNamed = projectNamed;
  }

  async list(input: Checked<'tickets/list'>): Promise<Output<'tickets/list'>> {
    const slices = listTickets(this.#projectNamed(input.project), input);
    for (;;) {
      const { done, value } = slices.next();
      if (done) return value;
      await this.#clock.yield();
    }
  }

  take(input: Checked<'tickets/take'>): Promise<Output<'tickets/take'>> {
    const decide: Decide<Output<'tickets/take'>> = (project, context) => {
      if (!this.#slice) queueMicrotask(() => (this.#slice = undefined));
      const slice = (this.#slice ??= new Slice());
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
