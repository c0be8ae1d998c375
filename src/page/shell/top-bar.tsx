import type { VNode } from 'preact';
import { useCell } from '../live/cell.js';
import { useProjectClient } from '../live/project-client.js';
import { follow, linkTo, type Route } from '../live/route.js';
import { myName, systemIsDark, theme } from '../live/preferences.js';
import type { Session } from '../live/session.js';
import { Agent } from '../ui/labels.js';
import { Icon } from '../ui/icon.js';
import { tellFailure } from '../ui/notices.js';
import type { Health } from './health.js';
import { askName } from './identity.js';
import { ProjectPicker } from './project-picker.js';

const VIEWS = [
  { view: undefined, name: 'Board', icon: 'board' },
  { view: 'runtime', name: 'Runtime', icon: 'pulse' },
] as const;

interface TopBarProps {
  view: Route['view'];
  health: Health;
  session: Session;
  onSignOut: () => Promise<void>;
}

export function TopBar({ view: current, health, session, onSignOut }: TopBarProps): VNode {
  const me = useCell(myName);
  const { canWrite, isConnected } = useProjectClient();
  const signOut = (): void =>
    void onSignOut().catch((error: unknown) => tellFailure('You are still signed in.', error));
  return (
    <header class="top-bar">
      <h1 class="brand">
        <img src="page/icon.svg" alt="" width="22" height="22" />
        <span>Boardcast</span>
      </h1>
      <ProjectPicker isConnected={isConnected} />
      <nav aria-label="Views">
        {VIEWS.map(({ view, name, icon }) => (
          <a
            key={name}
            href={linkTo({ view })}
            aria-current={view === current ? 'page' : undefined}
            onClick={follow({ view })}
          >
            <Icon name={icon} />
            {name}
          </a>
        ))}
      </nav>
      <p class={`health ${health.tone}`} role="status">
        {health.word}
      </p>
      <div class="account">
        <ThemeButton />
        {canWrite ? (
          <button
            class="button quiet"
            aria-label={me === undefined ? undefined : `Change your name, ${me}`}
            onClick={() => void askName(session)}
          >
            {me === undefined ? 'Set your name' : <Agent agent={me} />}
          </button>
        ) : (
          <span class="tag">Read only</span>
        )}
        {session.required && (
          <button class="button quiet" onClick={signOut}>
            Sign out
          </button>
        )}
      </div>
    </header>
  );
}

/** Going back to what the system has means following the system again. */
function ThemeButton(): VNode {
  const system = useCell(systemIsDark) ? 'dark' : 'light';
  const other = (useCell(theme) ?? system) === 'dark' ? 'light' : 'dark';
  const label = `Switch to the ${other} theme`;
  return (
    <button
      class="icon-button"
      aria-label={label}
      title={label}
      onClick={() => theme.set(other === system ? undefined : other)}
    >
      <Icon name={other === 'dark' ? 'moon' : 'sun'} />
    </button>
  );
}
