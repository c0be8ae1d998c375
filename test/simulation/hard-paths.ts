// What the stories are for. If a change to them stops reaching one of these, a test says so.

export const HARD_PATHS = [
  ...['alone', 'by sub'].flatMap((how) => [
    `${how}: blackboard stream.lagged`,
    `${how}: blackboard stream.resync`,
    `${how}: events stream.lagged`,
    `${how}: events cursor_pruned`,
    `${how}: tickets stream.lagged`,
    `${how}: tickets stream.resync`,
  ]),
  'the gateway died in a call',
  ...['board', 'journal', 'builder'].map((it) => `the gateway found the ${it}'s mailbox full`),
  ...['board', 'journal', 'monitor'].map((it) => `the builder found the ${it}'s mailbox full`),
  'a source ran out of credit',
  'one socket was sent two projects',
  'a follower saw project.removed',
  'a project was written to after its removal',
  'a repeat finished a removal',
  'old events were pruned',
  'a position was pruned by age',
  'a read overlapped a write',
  'a read showed a project that nobody follows',
  'a read said that it was incomplete',
];

const isRemoval = ({ kind }) => kind === 'project.removed';

export function* pathsIn({ reached, followers, projects, deletions, reads, writes }) {
  yield* reached;
  const bySocket = new Map();
  for (const { parameters, sessions, socket } of followers) {
    const { follow, project } = parameters;
    const how = followers.filter((it) => it.socket === socket).length > 1 ? 'by sub' : 'alone';
    for (const { event, data } of sessions.flatMap(({ messages }) => messages)) {
      yield `${how}: ${follow} ${data.code ?? event}`;
      if (data.events?.some(isRemoval)) yield 'a follower saw project.removed';
      if (data.code === 'cursor_pruned' && !projects[project].events.some(isRemoval))
        yield 'a position was pruned by age';
      if ((bySocket.get(socket) ?? project) !== project) yield 'one socket was sent two projects';
      bySocket.set(socket, project);
    }
  }
  if (Object.values(projects).some(({ events }) => events.slice(0, -1).some(isRemoval)))
    yield 'a project was written to after its removal';
  if (deletions.some(({ project }) => !projects[project].events.some(isRemoval)))
    yield 'old events were pruned';
  for (const { answer, began, ended } of reads) {
    const { project, complete, peers } = answer.blackboard;
    if (writes.some((it) => it.input.project === project && it.began < ended && it.ended > began)) {
      yield 'a read overlapped a write';
      if (project === 'unfollowed' && peers.length > 0)
        yield 'a read showed a project that nobody follows';
    }
    if (!complete) yield 'a read said that it was incomplete';
  }
}
