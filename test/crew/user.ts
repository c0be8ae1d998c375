// A new user: a home with no server yet, and a repository with a check and a backlog.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { BoardcastClient } from '../../src/client/index.js';
import { read, vacantUrl, workplace, write } from '../agents/workplace.js';

export async function newUser(tasks, initFlags, variables = {}) {
  const url = await vacantUrl();
  const place = await workplace(url, variables);
  const { home, root, env } = place;
  onTestFinished(() => void spawnSync('boardcast', ['stop'], { env }));
  const run = async (...words) => {
    const { code, stdout, stderr } = await place.boardcast(root, words);
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  };
  write(join(home, 'tasks'), tasks);
  await run('init', '--project', 'shop', ...initFlags);
  await run('tickets', 'import', join(home, 'tasks'));
  const token = () => read(join(home, '.boardcast/owner.token'));
  return {
    ...place,
    url,
    run,
    board: new BoardcastClient({ url, project: 'shop', agent: 'person', token }),
    crew: (words, more?) => place.start(root, ['boardcast', 'crew', ...words], more),
  };
}
