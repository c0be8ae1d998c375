import { z } from 'zod';
import * as field from '../fields.js';
import { Overlap, Peer } from '../rows.js';
import { write } from './define.js';

const peer = field.id.optional().describe("A peer's id; by default the agent's newest");
const name = field.name.optional().describe('Tells apart several announcements of one peer');

export const PEER_OPERATIONS = {
  'peers/attach': write('board', {
    description: 'Join the board as a new peer.',
    input: {},
    output: { peer: Peer },
  }),
  'peers/announce': write('board', {
    description: 'Say what you are working on, and learn whose work it overlaps. Blocks nobody.',
    input: {
      intent: field.text.describe('What you are doing'),
      paths: field.paths.default([]),
      name,
      peer,
    },
    output: { peer: Peer, overlaps: z.array(Overlap) },
  }),
  'peers/withdraw': write('board', {
    description: 'Take an announcement off the board.',
    input: { name, peer },
    output: { peer: Peer.optional() },
  }),
  'peers/heartbeat': write('board', {
    description: 'Keep a peer on the board. It does not count as activity.',
    input: { peer },
    output: { peer: Peer },
  }),
  'peers/detach': write('board', {
    description: 'Leave the board. Claims stay until they are released or run out.',
    input: { peer },
    output: {},
  }),
};
