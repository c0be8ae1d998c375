// MCP's own suite. Its other scenarios ask for tools of its choosing, or for what isn't offered.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { sharedServer, temporaryFolder } from '../support/server.js';
import { installed } from './clients.js';

const server = sharedServer();

test.each([
  'server-initialize',
  'ping',
  'tools-list',
  'server-sse-multiple-streams',
  'dns-rebinding-protection',
])('/mcp passes the scenario %s', async (scenario) => {
  const words = ['server', '--url', `${server.url}/mcp`, '--scenario', scenario];
  const options = { cwd: temporaryFolder() };
  const { stdout } = await promisify(execFile)(installed('.bin/conformance'), words, options);
  expect(stdout).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
});
