import { z } from 'zod';
import * as field from '../fields.js';
import { write } from './define.js';

export const Announcement = z.object({
  name: z.string().optional(),
  intent: z.string(),
  paths: field.strings,
  tsMs: z.number(),
});
export type Announcement = z.infer<typeof Announcement>;

export const Peer = z.object({
  id: z.string(),
  agent: z.string(),
  client: z.string(),
  address: z.string().optional(),
  presence: z.enum(['attached', 'departed']),
  idle: z.boolean(),
  announcements: z.array(Announcement),
});
export type Peer = z.infer<typeof Peer>;

export const Overlap = z.object({
  id: z.string(),
  agents: field.strings,
  paths: field.strings,
  approximate: z
    .boolean()
    .optional()
    .describe('Matching reached its limit, so some of the paths may not meet'),
});
export type Overlap = z.infer<typeof Overlap>;

const peer = field.id.optional().describe("A peer's id; by default the agent's newest");
const name = field.name.optional().describe('Tells apart several announcements of one peer');

export const PEER_OPERATIONS = {
  'peers/attach': write('board', {
    description: 'Join the board as a new peer.',
    input: {},
    output: { peer: Peer },
    tool: false,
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
    tool: { unlisted: ['peer'] },
    command: { argument: 'paths' },
  }),
  'peers/withdraw': write('board', {
    description: 'Take an announcement off the board.',
    input: { name, peer },
    output: { peer: Peer.optional() },
    tool: { unlisted: ['peer'] },
    command: { argument: 'name' },
  }),
  'peers/heartbeat': write('board', {
    description: 'Keep a peer on the board. It does not count as activity.',
    input: { peer },
    output: { peer: Peer },
    tool: false,
  }),
  'peers/detach': write('board', {
    description: 'Leave the board. Claims stay until they are released or run out.',
    input: { peer },
    output: {},
    tool: false,
  }),
};
