import type { VNode } from 'preact';
import { useEffect, useMemo } from 'preact/hooks';
import type { LiveConnection } from '../../client/index.js';
import { BoardView } from '../board/board-view.js';
import { useNotifications } from '../board/notifications.js';
import { useCell } from '../live/cell.js';
import { ProjectClient, ProjectClientContext } from '../live/project-client.js';
import { route } from '../live/route.js';
import { myName } from '../live/preferences.js';
import { ProjectFeed } from '../live/project-feed.js';
import type { Session } from '../live/session.js';
import { needsOf } from '../model/needs.js';
import { queuesOf } from '../model/queues.js';
import { RuntimeView } from '../runtime/runtime-view.js';
import { TicketView } from '../tickets/ticket-view.js';
import { Dialogs } from '../ui/dialog.js';
import { Banner, healthOf } from './health.js';
import { requireName } from './identity.js';
import { TopBar } from './top-bar.js';

interface WorkspaceProps {
  connection: LiveConnection;
  session: Session;
  project: string;
  onSignOut: () => Promise<void>;
}

/** All that is shown of one project. Another project gets another of these. */
export function Workspace(props: WorkspaceProps): VNode {
  const { connection, session, project, onSignOut } = props;
  const { view, ticket } = useCell(route);
  const client = useMemo(() => {
    const feed = new ProjectFeed(connection, project);
    return new ProjectClient({
      connection,
      project,
      feed,
      session,
      requireName: () => requireName(session),
    });
  }, [connection, project, session]);
  useEffect(() => () => client.feed.close(), [client]);

  const state = useCell(client.feed.state);
  const me = useCell(myName);
  const { board, tickets } = state;
  const queues = useMemo(
    () => queuesOf(board?.claims ?? [], board?.queue),
    [board?.claims, board?.queue],
  );
  const needs = useMemo(
    () => (board ? needsOf(board, tickets ?? new Map(), queues, me) : []),
    [board, tickets, queues, me],
  );
  useNotifications(project, needs, state.isCurrent && board?.complete === true);
  const health = healthOf(connection, state);

  useEffect(() => {
    const count = needs.length > 0 ? `(${needs.length}) ` : '';
    const trouble = health.warning ? `${health.word} · ` : '';
    document.title = `${trouble}${count}${project} · Boardcast`;
  }, [needs.length, project, health.word]);

  return (
    <ProjectClientContext value={client}>
      <div class="top">
        <TopBar view={view} health={health} session={session} onSignOut={onSignOut} />
        <Banner health={health} />
      </div>
      {view === 'runtime' ? (
        <RuntimeView connection={connection} />
      ) : (
        <BoardView state={state} queues={queues} needs={needs} />
      )}
      {ticket !== undefined && <TicketView key={ticket} name={ticket} />}
      <Dialogs />
    </ProjectClientContext>
  );
}
