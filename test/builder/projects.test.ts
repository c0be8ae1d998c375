import { expect, test } from 'vitest';
import { projectAt } from '../support/http.js';
import { ownActor } from '../support/server.js';

test('the projects are named, and then each new one at its first write', async () => {
  const gateway = await ownActor('gateway');
  const announce = (project) =>
    gateway.call('peers/announce', { project, agent: 'a', intent: 'x' });
  await announce('old');
  const stream = await projectAt(gateway).follow({ follow: 'projects' });
  const next = async () => (await stream.next('projects.seen')).data.projects;
  expect(await next()).toEqual(['old']);
  await announce('new');
  expect(await next()).toEqual(['new']);
  await announce('new');
  await gateway.call('tickets/create', { project: 'newer', agent: 'a', title: 'x' });
  expect(await next()).toEqual(['newer']);
});
