import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { unique } from '../../common/collections.js';
import { Cell, useCell } from '../live/cell.js';
import { useProjectClient } from '../live/project-client.js';
import { goTo } from '../live/route.js';
import { Icon } from '../ui/icon.js';

export const knownProjects = new Cell<string[]>([]);

/**
 * New projects are pushed, but only to a token for all of them, and removals never. So the list is
 * also asked for whenever the person may be looking.
 */
export function ProjectPicker({ isConnected }: { isConnected: boolean }): VNode {
  const client = useProjectClient();
  const projects = unique([...useCell(knownProjects), client.project]).sort();
  const refresh = (): void => {
    if (!isConnected) return;
    // On a failure the list stays as it was, and the top bar already says what is wrong.
    client.read('projects/list', {}).then(
      (answer) => knownProjects.set(answer.projects.map(({ id }) => id)),
      () => {},
    );
  };
  useEffect(() => {
    refresh();
    addEventListener('focus', refresh);
    return () => removeEventListener('focus', refresh);
  }, [client, isConnected]);
  useEffect(
    () => client.onProjects((seen) => knownProjects.set(unique([...knownProjects.value, ...seen]))),
    [client],
  );

  return (
    <label class="picker">
      <select
        aria-label="Project"
        data-key="project"
        value={client.project}
        onFocus={refresh}
        onPointerEnter={refresh}
        onChange={(event) => goTo({ project: event.currentTarget.value })}
      >
        {projects.map((project) => (
          <option key={project} value={project}>
            {project}
          </option>
        ))}
      </select>
      <Icon name="chevron" />
    </label>
  );
}
