import { LOGS } from '../journal/feed/rules.js';
import { Model } from '../journal/rules.js';
import { AGENTS } from './agents/rules.js';
import { CLAIMS } from './claims/rules.js';
import { GRAPHS } from './graphs/rules.js';
import { HANDOVERS } from './handovers/rules.js';
import { INBOX } from './inbox/rules.js';
import { LANDINGS } from './landings/rules.js';
import { MESSAGES } from './messages/rules.js';
import { OFFERS } from './offers/rules.js';
import { REVIEWS } from './reviews/rules.js';
import { TICKETS } from './tickets/rules.js';
import { TOKENS } from './tokens/rules.js';

/** Every entity's rules. Their tables see each event in this order. */
export const MODEL = new Model([
  LOGS,
  CLAIMS,
  REVIEWS,
  HANDOVERS,
  LANDINGS,
  TICKETS,
  AGENTS,
  MESSAGES,
  INBOX,
  OFFERS,
  GRAPHS,
  TOKENS,
]);
