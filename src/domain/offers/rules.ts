// What is for anyone is offered to one idle agent at a time, since to wake them all costs each a turn.
import type { Work } from '../../common/scheduler.js';
import type { Command } from '../../journal/decision.js';
import type { Project } from '../../journal/project.js';
import type { Rules } from '../../journal/rules.js';
import { Table } from '../../journal/table.js';
import { LIMITS } from '../../protocol/limits.js';
import { isSameAgent } from '../../protocol/names.js';
import type { FeedEvent } from '../../protocol/rows.js';
import { summaryOf } from '../../protocol/signals.js';
import { firstReady, MAY_FREE } from '../tickets/readiness.js';
import { FACETS, laneOf } from '../tickets/table.js';
import { nameOf } from '../tickets/ticket.js';
import type { OfferEvents } from './schema.js';

declare module '../../journal/project.js' {
  interface Project {
    offers: Offers;
  }
}

/** Who has heard of one thing, under its id. A ticket that has changed is a new thing. */
interface Offered {
  id: string;
  version: number;
  agents: string[];
  tsMs: number;
}

interface Opening {
  kind: keyof OfferEvents;
  id: string;
  version: number;
  agent?: string;
  words: string;
}

/** An agent has this long to act on an offer, before the next hears of it. */
const TURN_MS = 2 * 60_000;
const AGENTS_ASKED = 10;

class Offers extends Table<Offered> {
  readonly name = 'offers';
  protected readonly noun = 'offer';
  readonly kept = this.retain({ rows: LIMITS.requestsPerProject });

  heardOf(id: string, version: number): Offered | undefined {
    const offered = this.get(id);
    return offered?.version === version ? offered : undefined;
  }

  protected fold({ kind, subject: id = '', data, to = [], tsMs }: FeedEvent): void {
    if (!kind.startsWith('offer.')) return;
    const { version } = data as OfferEvents[keyof OfferEvents];
    const agents = [...(this.heardOf(id, version)?.agents ?? []), ...to];
    this.set(id, { id, version, agents, tsMs });
  }
}

const takeOffer: Command<'offers/take'> = function* (project, { agent }, { nowMs }) {
  const isDue = ({ id, version, agent: author }: Opening): boolean => {
    const { agents = [], tsMs = -Infinity } = project.offers.heardOf(id, version) ?? {};
    const isNew = !agents.includes(agent) && agents.length < AGENTS_ASKED;
    return isNew && nowMs >= tsMs + TURN_MS && !(author && isSameAgent(author, agent));
  };
  // An agent that has news is about to wake anyway.
  const isFree = project.inboxes.unread(agent).length === 0;
  const found = isFree ? yield* firstOpening(project, agent, isDue) : undefined;
  if (!found) {
    const until = ['message.asked', 'review.requested', ...MAY_FREE];
    return { answer: {}, until, provisional: true };
  }
  const { kind, id: subject, version, words } = found;
  const news = { agent: found.agent, to: [agent], summary: summaryOf(words) };
  return { answer: { offered: subject }, events: [{ kind, subject, data: { version }, ...news }] };
};

/** What another agent waits for comes first. */
function* firstOpening(
  project: Project,
  taker: string,
  isDue: (opening: Opening) => boolean,
): Work<Opening | undefined> {
  for (const { id, agent, to, text } of project.messages.open()) {
    const opening: Opening = { kind: 'offer.question', id, version: 0, agent, words: text };
    if (to.length === 0 && isDue(opening)) return opening;
    yield;
  }
  for (const { id, agent, subject } of project.reviews.openForAnyone()) {
    const opening: Opening = { kind: 'offer.review', id, version: 0, agent, words: subject };
    if (isDue(opening)) return opening;
    yield;
  }
  const [inHand] = project.tickets.withFacets([FACETS.assignee(taker)], ['doing']);
  const ticket = inHand ? undefined : yield* firstReady(project, [laneOf()], taker);
  if (!ticket) return undefined;
  const words = `${ticket.title} (${nameOf(ticket)})`;
  const opening: Opening = { kind: 'offer.ticket', id: ticket.id, version: ticket.version, words };
  return isDue(opening) ? opening : undefined;
}

export const OFFERS: Rules = {
  tables: (undo) => ({ offers: new Offers(undo) }),
  commands: { 'offers/take': takeOffer },
  spare: [
    {
      table: ({ offers }) => offers,
      mayGo: ({ tsMs }: Offered, _project, { oldMs, isShort }) => isShort || tsMs < oldMs,
    },
  ],
};
