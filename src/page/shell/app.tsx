import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import { BoardcastClient, type LiveConnection } from '../../client/index.js';
import { backoffMs, SYSTEM_TIMING } from '../../client/timing.js';
import { DEFAULT_PROJECT } from '../../protocol/projects.js';
import { useCell } from '../live/cell.js';
import { isRefusal } from '../live/project-client.js';
import { route, SERVER_URL } from '../live/route.js';
import { theme } from '../live/preferences.js';
import { readSession, type Session, signOut } from '../live/session.js';
import { Notices } from '../ui/notices.js';
import { SignIn, Splash } from './sign-in.js';
import { knownProjects } from './project-picker.js';
import { Workspace } from './workspace.js';

/** A person watches a button for less long than a program waits for a call. */
const CALL_TIMEOUT_MS = 10_000;

type Stage =
  | { name: 'asking'; failures: number; error?: unknown }
  | { name: 'signing-in' }
  | { name: 'open'; session: Session; connection: LiveConnection };

/** Finds out whether the server wants a token, then keeps the page's one connection. */
export function App(): VNode {
  const [stage, setStage] = useState<Stage>({ name: 'asking', failures: 0 });
  const { project, view } = useCell(route);
  const chosenTheme = useCell(theme);
  const askAgain = (): void => setStage({ name: 'asking', failures: 0 });

  useLayoutEffect(() => {
    document.documentElement.dataset.theme = chosenTheme ?? 'system';
  }, [chosenTheme]);

  useEffect(() => {
    if (stage.name === 'signing-in') return undefined;
    if (stage.name === 'asking') {
      const delayMs = stage.failures === 0 ? 0 : backoffMs(SYSTEM_TIMING, stage.failures);
      return SYSTEM_TIMING.after(delayMs, () => void open(stage.failures).then(setStage));
    }
    const { connection } = stage;
    const stopListening = connection.onStatus(() => {
      if (connection.error?.code === 'unauthorized') setStage({ name: 'signing-in' });
    });
    return () => (stopListening(), connection.close());
  }, [stage]);

  if (stage.name === 'asking') return <Splash error={stage.error} />;
  if (stage.name === 'signing-in') return <SignIn onSignedIn={askAgain} />;
  const shown = project ?? firstProjectOf(stage.session);
  return (
    <>
      <Workspace
        key={shown}
        connection={stage.connection}
        session={stage.session}
        project={shown}
        view={view}
        onSignOut={() => signOut().then(askAgain)}
      />
      <Notices />
    </>
  );
}

async function open(failures: number): Promise<Stage> {
  try {
    const session = await readSession();
    knownProjects.set([]);
    const client = new BoardcastClient({ url: SERVER_URL, timeoutMs: CALL_TIMEOUT_MS });
    return { name: 'open', session, connection: client.connect() };
  } catch (error) {
    if (isRefusal(error, 'unauthorized')) return { name: 'signing-in' };
    return { name: 'asking', failures: failures + 1, error };
  }
}

function firstProjectOf({ projects = [] }: Session): string {
  return projects.includes(DEFAULT_PROJECT) ? DEFAULT_PROJECT : (projects[0] ?? DEFAULT_PROJECT);
}
