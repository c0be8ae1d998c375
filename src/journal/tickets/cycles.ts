/** A cycle of dependencies that can be reached from `starts`, from a ticket round to itself. */
export function findCycle(
  starts: Iterable<string>,
  dependenciesOf: (id: string) => readonly string[],
): string[] | undefined {
  const cleared = new Set<string>();
  for (const start of starts) {
    // A stack of its own, since a chain may be longer than the call stack is deep.
    const trail = [{ id: start, unvisited: [...dependenciesOf(start)] }];
    const onTrail = new Set([start]);
    for (let step = trail.at(-1); step; step = trail.at(-1)) {
      const next = step.unvisited.pop();
      if (next === undefined) {
        cleared.add(step.id);
        onTrail.delete(step.id);
        trail.pop();
      } else if (onTrail.has(next)) {
        const ids = trail.map(({ id }) => id);
        return [...ids.slice(ids.indexOf(next)), next];
      } else if (!cleared.has(next)) {
        onTrail.add(next);
        trail.push({ id: next, unvisited: [...dependenciesOf(next)] });
      }
    }
  }
  return undefined;
}
