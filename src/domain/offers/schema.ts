import { z } from 'zod';
import * as field from '../../protocol/fields.js';
import { write } from '../../protocol/operations/define.js';

/** Each kind of event, and its `data`. Its subject is what is offered, and it goes to one agent. */
export interface OfferEvents {
  'offer.ticket': { version: number };
  'offer.review': { version: number };
  'offer.question': { version: number };
}

export const OFFER_OPERATIONS = {
  'offers/take': write('journal', {
    description:
      'Say that you are idle. A question, a review or a ticket that is for anyone comes to your inbox.',
    input: { waitSeconds: field.waitSeconds.default(0).describe('Wait this long for one') },
    output: { offered: z.string().optional().describe('Its id') },
    tool: false,
  }),
};
