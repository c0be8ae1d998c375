// The checker of reads. Calls have `began` and `ended`, on one count that orders them all.
import { isDeepStrictEqual } from 'node:util';

const ENDS = /\.(released|expired|left|superseded)$/;
const HOLDS = /^(claim|wait|review)\./;

/** A read of the board shows every write that was answered before it began, or says that it can't. */
export function* fresh({ reads, writes, projects, boardDeaths }) {
  for (const read of reads) {
    const { project, sources } = read.answer.blackboard;
    if (!sources.monitor.ok) continue;
    const all = writes.filter(({ input }) => input.project === project);
    const answered = all.filter(({ answer, ended }) => answer && ended < read.began);
    if (sources.journal.ok) yield* journalFaults(read, answered, projects[project].events);
    if (sources.board.ok) yield* boardFaults(read, answered, all, boardDeaths);
  }
}

/** The rows must be those of one offset, which is no lower than that of any answer. */
function* journalFaults({ answer: { blackboard }, began }, answered, events) {
  const { claims, waiting, reviews } = blackboard;
  const shown = new Set([...claims, ...waiting, ...reviews].map(({ id }) => id));
  const lowest = Math.max(0, ...answered.map(({ offset = 0 }) => offset));
  const held = new Set();
  if (lowest === 0 && shown.size === 0) return;
  for (const { kind, subject, offset } of events) {
    if (kind === 'project.removed') held.clear();
    else if (HOLDS.test(kind)) held[ENDS.test(kind) ? 'delete' : 'add'](subject);
    if (offset >= lowest && isDeepStrictEqual(held, shown)) return;
  }
  yield `read ${began} shows [${[...shown].join()}], the rows of no offset from ${lowest} on`;
}

function* boardFaults(read, answered, all, deaths) {
  const shown = read.answer.blackboard.peers.flatMap(({ announcements }) => announcements);
  const removals = all.filter(isRemoval);
  for (const write of answered) {
    const { agent, intent, requestId } = write.input;
    if (intent !== requestId) continue;
    const rivals = all.filter(
      ({ name, input }) => name.startsWith('peers/') && input.agent === agent,
    );
    const mayBeUndone = [...rivals, ...removals, ...deaths].some(
      (other) => other !== write && other.ended > write.began && other.began < read.ended,
    );
    const isShown = shown.some((announcement) => announcement.intent === intent);
    if (!isShown && !mayBeUndone) yield `read ${read.began} lacks the announcement of ${intent}`;
    if (isShown && answered.some((other) => isRemoval(other) && other.began > write.ended)) {
      yield `read ${read.began} shows the announcement of ${intent} after its project's removal`;
    }
  }
}

function isRemoval({ name }) {
  return name === 'projects/remove';
}
