import { BoardcastError, type Call } from '../client/index.js';

/** The projects on the server; none for a token that may not list them. */
export async function projectNames(caller: { call: Call }): Promise<string[]> {
  try {
    return (await caller.call('projects/list', {})).projects.map(({ id }) => id);
  } catch (error) {
    if (error instanceof BoardcastError && error.code === 'forbidden') return [];
    throw error;
  }
}
