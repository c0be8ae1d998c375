import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import { BoardcastClient, type LiveConnection } from '../../client/index.js';
import { backoffMs, SYSTEM_TIMING } from '../../client/timing.js';
import type { BoardcastError } from '../../protocol/errors.js';
import { DEFAULT_PROJECT } from '../../protocol/names.js';
import { unsentAnswers } from '../board/answers.js';
import { useCell } from '../live/cell.js';
import { theme } from '../live/preferences.js';
import { isRefusal } from '../live/project-client.js';
import { route, SERVER_URL } from '../live/route.js';
import { readSession, type Session } from '../live/session.js';
import { sentence } from '../model/text.js';
import { hasUnsavedText } from '../ui/layers.js';
import { Notices } from '../ui/notices.js';
import { knownProjects } from './project-picker.js';
import { SignIn, SignInAgain, Splash } from './sign-in.js';
import { askAndSignOut, signOutsElsewhere } from './sign-out.js';
import { Workspace } from './workspace.js';

/** A person watches a button for less long than a program waits for a call. */
const CALL_TIMEOUT_MS = 10_000;

interface Open {
  name: 'open';
  session: Session;
  connection: LiveConnection;
}

type Stage =
  | { name: 'asking'; failures: number; error?: unknown }
  | { name: 'signing-in'; ending: string | undefined; left?: Open }
  | Open;

/** Finds out whether the server wants a token, then keeps the page's one connection. */
export function App(): VNode {
  const [stage, setStage] = useState<Stage>({ name: 'asking', failures: 0 });
  const { project } = useCell(route);
  const isWriting = [useCell(hasUnsavedText), useCell(unsentAnswers).length > 0].includes(true);
  const chosenTheme = useCell(theme);
  const askAgain = (): Promise<void> => open(0).then(setStage);

  useLayoutEffect(() => {
    document.documentElement.dataset.theme = chosenTheme ?? 'system';
  }, [chosenTheme]);

  useEffect(() => {
    const ending = 'You have signed out in another tab.';
    return signOutsElsewhere.listen(() => setStage({ name: 'signing-in', ending }));
  }, []);

  useEffect(() => {
    if (stage.name === 'signing-in') return undefined;
    if (stage.name === 'asking') {
      const delayMs = stage.failures === 0 ? 0 : backoffMs(SYSTEM_TIMING, stage.failures);
      return SYSTEM_TIMING.after(delayMs, () => void open(stage.failures).then(setStage));
    }
    const { connection } = stage;
    const stopListening = connection.onStatus(() => {
      const { error } = connection;
      if (error?.code === 'unauthorized')
        setStage({ name: 'signing-in', ending: endingOf(error), left: stage });
    });
    return () => {
      stopListening();
      connection.close();
    };
  }, [stage]);

  if (stage.name === 'asking') return <Splash error={stage.error} />;
  const kept = stage.name === 'open' ? stage : isWriting && stage.left;
  const signIn = stage.name === 'signing-in' && { ending: stage.ending, onSignedIn: askAgain };
  if (!kept) return <SignIn ending={undefined} onSignedIn={askAgain} {...signIn} />;
  const shown = project ?? firstProjectOf(kept.session);
  return (
    <>
      <Workspace
        key={shown}
        connection={kept.connection}
        session={kept.session}
        project={shown}
        onSignOut={async () => ((await askAndSignOut()) ? askAgain() : undefined)}
      />
      {signIn && <SignInAgain {...signIn} />}
      <Notices />
    </>
  );
}

/** That a token is needed is what the sign-in page says anyway. */
function endingOf({ message }: BoardcastError): string | undefined {
  return message.includes('needs a token') ? undefined : sentence(message);
}

async function open(failures: number): Promise<Stage> {
  try {
    const session = await readSession();
    knownProjects.set([]);
    const client = new BoardcastClient({ url: SERVER_URL, timeoutMs: CALL_TIMEOUT_MS });
    return { name: 'open', session, connection: client.connect() };
  } catch (error) {
    if (isRefusal(error, 'unauthorized')) return { name: 'signing-in', ending: endingOf(error) };
    return { name: 'asking', failures: failures + 1, error };
  }
}

function firstProjectOf({ projects = [] }: Session): string {
  return projects.includes(DEFAULT_PROJECT) ? DEFAULT_PROJECT : (projects[0] ?? DEFAULT_PROJECT);
}
