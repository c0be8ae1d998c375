// Shares out the mean change's latency among the stages of its way.
import { type Stage, STAGE_NAMES, STAGES } from '../contracts/counters.js';
import type { Percentiles } from './figures.js';
import type { CallFigures, Work } from './metrics.js';
import { mixOf, type Part, type Plan, streamsOf } from './plan.js';

/** The server's stages, among those that only a client can time. In order. */
export const LEGS = {
  late: 'this tool is late in sending it',
  network: 'it crosses the network, unseen by the server',
  unread: 'its call lies unread, unseen by the server',
  mailbox: STAGES.mailbox,
  queue: 'its agent queues for the lock',
  decide: 'it is decided, after the writes before it',
  commit: 'it is synced, after any group that is under way',
  quiet: "a ticket's record is kept back, to merge a burst",
  wake: 'it waits for a pass',
  build: STAGES.build,
  transfer: STAGES.transfer,
  writes: 'the gateway writes to the sockets, up to this one',
  unseen: 'a buffer or a follower keeps it, unseen by the server',
} satisfies Record<Stage, string> & Record<string, string>;

export type Leg = keyof typeof LEGS;
export type Breakdown = Partial<Record<Leg, number>>;

interface Timed {
  latencyMs: Percentiles;
  lateMs: Percentiles;
  pingMs: Percentiles;
  server: Work | undefined;
}

/** The share of the time in which a commit was under way. */
export function committing({ stages: { commit }, seconds }: Work): number {
  return Math.min(1, (commit.runs * commit.meanMs) / 1000 / seconds);
}

/** In ms, which add up to the mean latency. Empty if no change was timed. */
export function breakdownOf(plan: Plan, { latencyMs, lateMs, pingMs, server }: Timed): Breakdown {
  if (Number.isNaN(latencyMs.mean)) return {};
  const meanOf = meanOverDeliveries(plan);
  const trips = meanOf(({ commits }) => Math.max(1, commits));
  const timed = { late: lateMs.mean, network: trips * pingMs.min };
  const estimated = {
    unread: trips * (pingMs.mean - pingMs.min),
    ...(server && estimate(server, plan, trips, meanOf)),
  };

  // Estimates of times that overlap may come to more than there is.
  const legs: Breakdown = {};
  let restMs = latencyMs.mean;
  for (const group of [timed, estimated]) {
    const known = Object.entries(group).filter(([, timeMs]) => timeMs > 0);
    const sumMs = known.reduce((sum, [, timeMs]) => sum + timeMs, 0);
    for (const [leg, timeMs] of known) legs[leg as Leg] = timeMs * Math.min(1, restMs / sumMs);
    restMs = Math.max(0, restMs - sumMs);
  }
  return { ...legs, unseen: restMs };
}

/** From the server alone, which knows nothing of who wrote what. */
export function breakdownOfProfile(server: Work): Breakdown {
  return {
    ...Object.fromEntries(STAGE_NAMES.map((stage) => [stage, server.stages[stage].meanMs])),
    decide: restOfCall(server, server.calls, false, true),
    commit: commitMsOf(server),
  };
}

/** With the wait for a group that is under way. */
function commitMsOf(server: Work): number {
  return server.stages.commit.meanMs * (1 + committing(server) / 2);
}

/** What the server timed of the mean call, and no stage accounts for. */
function restOfCall(
  server: Work,
  calls: CallFigures[],
  mayWait: boolean,
  isDurable: boolean,
): number {
  let [count, totalMs] = [0, 0];
  for (const { outcomes, meanMs, waitingMeanMs } of calls) {
    const itsCount = Object.values(outcomes).reduce((sum, each) => sum + each, 0);
    count += itsCount;
    totalMs += itsCount * ((mayWait ? waitingMeanMs : meanMs) || 0);
  }
  const { mailbox, transfer } = server.stages;
  const stagedMs = mailbox.meanMs + transfer.meanMs + (isDurable ? commitMsOf(server) : 0);
  return Math.max(0, totalMs / Math.max(1, count) - stagedMs);
}

type MeanOf = (figure: (part: Part) => number) => number;

/** The server times a pass from its oldest write to its last socket. The mean one is halfway. */
function estimate(server: Work, plan: Plan, trips: number, meanOf: MeanOf): Breakdown {
  const { mailbox, wake, build, transfer, writes } = server.stages;
  const halfway = (count: number): number => (1 + 1 / Math.max(1, count)) / 2;
  const restOf = ({ name, operations, commits }: Part): number => {
    const calls = server.calls.filter(({ operation }) => operations?.includes(operation) ?? true);
    return Math.max(1, commits) * restOfCall(server, calls, name === 'lock', commits > 0);
  };
  return {
    mailbox: trips * mailbox.meanMs,
    queue: meanOf((part) => (part.name === 'lock' ? restOf(part) : 0)),
    decide: meanOf((part) => (part.name === 'lock' ? 0 : restOf(part))),
    commit: commitMsOf(server) * meanOf(({ commits }) => commits),
    quiet: meanOf(({ quietMs = 0 }) => quietMs),
    wake: wake.meanMs * halfway(server.bumpsPerWake),
    build: build.meanMs,
    transfer: transfer.meanMs,
    writes: writes.meanMs * halfway(plan.sockets / plan.projects),
  };
}

/** A scenario weighs as much as its turns, times the sockets that see them. */
function meanOverDeliveries(plan: Plan): MeanOf {
  const streams = streamsOf(plan);
  const weightOf = ({ share, follow }: Part): number =>
    share * (streams.find((stream) => stream.follow === follow)?.share ?? 0);
  const sum: MeanOf = (figure) =>
    mixOf(plan).reduce((total, part) => total + figure(part) * weightOf(part), 0);
  return (figure) => sum(figure) / sum(() => 1);
}
