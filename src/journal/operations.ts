// The operations that need nothing but a project's state.
import type { OwnedBy } from '../protocol/operations/index.js';
import { listClaims, release, renew } from '../domain/claims/commands.js';
import type { Command, Query } from './decision.js';
import { commitConsumer, listConsumers, removeConsumer } from './feed/consumers.js';
import { listEntities, listGraphs, registerGraph, writeGraph } from '../domain/graphs/commands.js';
import {
  listHandovers,
  publishHandover,
  takeHandover,
  withdrawHandover,
} from '../domain/handovers/rules.js';
import { listMessages, withComments } from '../domain/messages/commands.js';
import {
  answerReview,
  listReviews,
  requestReview,
  withdrawReview,
} from '../domain/reviews/rules.js';
import { createTicket, updateTicket } from '../domain/tickets/commands.js';
import { listHistory } from '../domain/tickets/history.js';

const appendEvents: Command<'events/append'> = ({ root }, { agent, events }) => ({
  answer: { offsets: events.map((_event, index) => root.head.offset + 1 + index) },
  events: events.map((event) => ({
    ...event,
    agent,
    to: typeof event.to === 'string' ? [event.to] : event.to,
  })),
});

export const removeProject: Command<'projects/remove'> = (project, { agent }) => ({
  answer: {},
  events: project.exists ? [{ kind: 'project.removed', agent, subject: project.name }] : [],
});

export const COMMANDS = {
  'claims/renew': renew,
  'claims/release': release,
  'reviews/request': requestReview,
  'reviews/answer': answerReview,
  'reviews/withdraw': withdrawReview,
  'handovers/publish': publishHandover,
  'handovers/take': withComments(takeHandover),
  'handovers/withdraw': withdrawHandover,
  'tickets/create': createTicket,
  'tickets/update': updateTicket,
  'events/append': appendEvents,
  'events/commit': commitConsumer,
  'consumers/remove': removeConsumer,
  'graphs/register': registerGraph,
  'graphs/write': writeGraph,
  'graph-events/commit': commitConsumer,
  'graph-consumers/remove': removeConsumer,
} satisfies { [Name in OwnedBy<'journal'>]?: Command<Name> };

export const QUERIES = {
  'claims/list': listClaims,
  'reviews/list': listReviews,
  'handovers/list': listHandovers,
  'history/list': listHistory,
  'messages/list': listMessages,
  'consumers/list': listConsumers,
  'graphs/list': listGraphs,
  'entities/list': listEntities,
  'graph-consumers/list': listConsumers,
} satisfies { [Name in OwnedBy<'journal'>]?: Query<Name> };
