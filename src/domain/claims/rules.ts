import { unique } from '../../common/collections.js';
import { BoardcastError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Claim } from '../../protocol/rows.js';
import { bytesOf } from '../../common/json-text.js';
import { type Command, type Query, rowEvent } from '../../journal/decision.js';
import { pageOf, pageOfRows } from '../../journal/paging.js';
import type { Engine, Rules, Service, Wording } from '../../journal/rules.js';
import { someOf } from '../../protocol/text.js';
import { giveBack } from '../tickets/revise.js';
import { keptByBoard, ownClaim, releaseEvent, renewed } from './acquire.js';
import { check } from './check.js';
import { Leases } from './leases.js';
import { queuedRow } from './queue.js';
import { Claims, Fence, Waiters } from './tables.js';
import { givingWay, Waiting } from './waiting.js';

const renew: Command<'claims/renew'> = (project, { agent, claims: ids }, context) => {
  const claims = unique(ids).map((id) => renewed(ownClaim(project, id, agent), context));
  // The writer would refuse it too, but only after spelling out what may be a gigabyte.
  const limit = LIMITS.transactionBytes;
  if (asManyAsFit(claims, limit).length < claims.length) {
    const message = `these claims are over the limit of ${limit / 1024} KiB; renew fewer at a time`;
    throw new BoardcastError('too_large', message, { limit });
  }
  const events = claims.map((claim) => rowEvent('claim.renewed', agent, claim));
  return { answer: { claims }, events, isCleanup: true };
};

const release: Command<'claims/release'> = (project, input, context) => {
  const { agent, claim: id, force, ifHolder } = input;
  const wanted =
    id === undefined
      ? project.claims.withoutTicket(agent)
      : [force ? project.claims.require(id) : ownClaim(project, id, agent)];
  const moved = ifHolder !== undefined && wanted.find((claim) => claim.agent !== ifHolder);
  if (moved) {
    const message = `claim ${moved.id} is held by ${moved.agent}, not by ${ifHolder}`;
    throw new BoardcastError('version_conflict', message, { claim: moved });
  }
  const kept = id !== undefined && !force && keptByBoard(project, wanted[0] as Claim, context);
  if (kept) return { answer: { released: [], kept: id }, events: [kept], isCleanup: true };
  // An event, with its share of the answer, is less than twice the size of the claim in it.
  const claims = asManyAsFit(wanted, LIMITS.transactionBytes / 2);
  const returns = claims.flatMap((claim) =>
    giveBack(project, claim, { by: agent, isAbandoned: false }, context),
  );
  return {
    answer: {
      released: claims.map((claim) => claim.id),
      returned: returns[0]?.subject,
      remaining: wanted.length - claims.length || undefined,
    },
    events: [...claims.map((claim) => releaseEvent(claim, agent)), ...returns],
    isCleanup: true,
  };
};

/** At least one. */
function asManyAsFit(claims: readonly Claim[], limit: number): readonly Claim[] {
  if (claims.length <= 1) return claims;
  let bytes = 0;
  const over = claims.findIndex((claim) => (bytes += bytesOf(claim)) >= limit);
  return over < 0 ? claims : claims.slice(0, Math.max(1, over));
}

const listClaims: Query<'claims/list'> = ({ claims }, { holder, ...paging }) => {
  const { rows, next } =
    holder === undefined
      ? pageOf(claims, paging)
      : pageOfRows(claims.holds.ofAgentAfter(holder, paging.after), paging.limit);
  return { claims: rows, next };
};

const describeHold: Wording = ({ data, agent }) => {
  const claim = data as Claim;
  const held = someOf([...claim.paths, ...claim.files, ...claim.locks]);
  const words = claim.intent ? `${claim.intent} (${held})` : held;
  return agent === claim.agent ? words : `${words}, taken from ${claim.agent}`;
};

function service(engine: Engine): Service {
  const [leases, waiting] = [new Leases(engine), new Waiting(engine)];
  return {
    handlers: {
      'claims/acquire': (input, caller) => waiting.acquire(input, caller),
      'claims/check': (input) => engine.readLatest(input.project, (it) => check(it, input)),
    },
    applied: (applied) => leases.applied(applied),
    async resume() {
      await leases.resume();
      for (const name of Array.from(engine.projects.keys())) {
        const waiters = await engine.read(name, ({ waiters }) => [...waiters.rows()]);
        for (const { id } of waiters) waiting.tellOfTurn(name, id);
      }
    },
    pause: () => leases.pause(),
    idle: () => leases.idle(),
  };
}

export const CLAIMS: Rules = {
  tables: (undo) => ({
    claims: new Claims(undo),
    fence: new Fence(undo),
    waiters: new Waiters(undo),
  }),
  commands: { 'claims/renew': renew, 'claims/release': release },
  queries: { 'claims/list': listClaims },
  signals: {
    'claim.granted': describeHold,
    'claim.released': describeHold,
    'claim.expired': describeHold,
    'claim.moved': describeHold,
    'wait.joined': describeHold,
    'wait.turn': describeHold,
  },
  lists: {
    claims: {
      noun: 'claim',
      ids: ({ claims }) => claims.rows(),
      rowOf: ({ claims }, id) => claims.get(id),
    },
    queue: {
      noun: 'wait',
      ids: ({ waiters }) => waiters.rows(),
      rowOf({ waiters }, id) {
        const waiter = waiters.get(id);
        return waiter && queuedRow(waiter);
      },
    },
  },
  topicOf: givingWay,
  service,
};
