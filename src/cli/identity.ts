import { userInfo } from 'node:os';

export const DEFAULT_PROJECT = 'default';

export interface Identity {
  agent: string;
  project: string;
}

/** Who acts, and on which project, when no flag says so. */
export function defaultIdentity(env: NodeJS.ProcessEnv = process.env): Identity {
  return {
    agent: env.BOARDCAST_AGENT || userName(env),
    project: env.BOARDCAST_PROJECT || DEFAULT_PROJECT,
  };
}

function userName(env: NodeJS.ProcessEnv): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under an id that has no entry in the password file.
    return env.USER || env.USERNAME || 'user';
  }
}
