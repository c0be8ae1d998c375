// What each project and stream costs during a profile. No metric's label may name them.
import { getOrCreate } from '../common/collections.js';
import type { Costs, ProjectCost, StreamCost } from '../contracts/counters.js';
import type { Channel } from '../contracts/streams.js';
import { LIMITS } from '../protocol/limits.js';
import { stopwatchMs } from '../runtime/index.js';
import type { Services } from './services.js';

const MOST_ROWS = 10;
/** A follower is behind once it has left something unread for so long. */
const BEHIND_MS = 500;

/** Counts until the returned function is called. */
export function countCosts({ fanOut, connections, dispatcher }: Services): () => Costs {
  const startMs = stopwatchMs();
  const streams = new Map<string, StreamCost>();
  const projects = new Map<string, ProjectCost>();
  const ofStream = ({ key, topic, encoding }: Channel): StreamCost =>
    getOrCreate(streams, key, () => ({
      project: topic.project,
      follow: topic.follow,
      frames: framesOf(topic),
      encoding,
      followers: 0,
      bytes: 0,
      largestBytes: 0,
      behind: 0,
      lagMs: 0,
    }));
  const ofProject = (project: string): ProjectCost =>
    getOrCreate(projects, project, () => ({
      project,
      calls: 0,
      callMs: 0,
      followers: 0,
      bytes: 0,
    }));

  fanOut.onSent = (channel, { frames }, followers) => {
    const cost = ofStream(channel);
    // They may have left by the end.
    cost.followers = Math.max(cost.followers, followers);
    for (const { length } of frames) {
      cost.bytes += length * followers;
      cost.largestBytes = Math.max(cost.largestBytes, length);
    }
  };
  dispatcher.timings.onCall = (project, durationMs) => {
    // A read may name any number of projects that don't exist.
    if (projects.size >= 2 * LIMITS.projects && !projects.has(project)) return;
    const cost = ofProject(project);
    cost.calls += 1;
    cost.callMs += durationMs;
  };
  // So that a follower who doesn't read shows, however little its stream sends.
  for (const connection of connections.all)
    if (!connection.writer.hasOpenMark) connection.whenRead();

  return () => {
    fanOut.onSent = dispatcher.timings.onCall = undefined;
    const present = new Map<StreamCost, number>();
    for (const { subscriptions, writer } of connections.all) {
      const lagMs = writer.unreadForMs;
      for (const { subscribers } of subscriptions) {
        const cost = ofStream(subscribers.channel);
        const count = (present.get(cost) ?? 0) + 1;
        present.set(cost, count);
        cost.followers = Math.max(cost.followers, count);
        cost.behind += Number(lagMs >= BEHIND_MS);
        cost.lagMs = Math.max(cost.lagMs, lagMs);
      }
    }
    for (const { project, followers, bytes } of streams.values()) {
      ofProject(project).followers += followers;
      ofProject(project).bytes += bytes;
    }
    return {
      seconds: (stopwatchMs() - startMs) / 1000,
      projects: topOf([...projects.values()], ['bytes', 'callMs']),
      streams: topOf([...streams.values()], ['bytes', 'behind']),
    };
  };
}

function framesOf(topic: Channel['topic']): string | undefined {
  if (topic.follow !== 'blackboard') return undefined;
  return [topic.state !== 'none' && topic.state, topic.signals && 'signals']
    .filter(Boolean)
    .join(',');
}

/** The rows that lead in any of these figures. */
function topOf<Figure extends string, Row extends Record<Figure, number>>(
  rows: Row[],
  figures: Figure[],
): Row[] {
  const leaders = figures.flatMap((figure) =>
    rows
      .filter((row) => row[figure] > 0)
      .sort((left, right) => right[figure] - left[figure])
      .slice(0, MOST_ROWS),
  );
  return [...new Set(leaders)];
}
