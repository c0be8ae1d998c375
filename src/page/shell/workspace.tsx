import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useMemo } from 'preact/hooks';
import type { LiveConnection } from '../../client/index.js';
import { BoardView } from '../board/board-view.js';
import { Conversation } from '../board/conversation.js';
import { useNotifications } from '../board/notifications.js';
import { useCell } from '../live/cell.js';
import { useNeeds } from '../live/needs.js';
import {
  isOnline,
  ProjectClient,
  ProjectClientContext,
  useProjectClient,
} from '../live/project-client.js';
import { route } from '../live/route.js';
import { ProjectFeed } from '../live/project-feed.js';
import type { Session } from '../live/session.js';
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
  const { connection, session, project } = props;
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

  return (
    <ProjectClientContext value={client}>
      <Project {...props} />
    </ProjectClientContext>
  );
}

function Project({ connection, session, project, onSignOut }: WorkspaceProps): VNode {
  const { view, ticket, question, agent } = useCell(route);
  const { feed, isConnected } = useProjectClient();
  const state = useCell(feed.state);
  const { board } = state;
  const queues = useMemo(
    () => queuesOf(board?.claims ?? [], board?.queue),
    [board?.claims, board?.queue],
  );
  const { needs, isWhole } = useNeeds(queues);
  useNotifications(project, needs, isWhole);
  const health = healthOf(connection, state);

  useLayoutEffect(() => isOnline.set(isConnected), [isConnected]);
  useEffect(() => {
    const count = needs.length > 0 ? `(${needs.length}) ` : '';
    const trouble = health.warning ? `${health.word} · ` : '';
    document.title = `${trouble}${count}${project} · Boardcast`;
  }, [needs.length, project, health.word]);

  return (
    <>
      <div class="top">
        <TopBar view={view} health={health} session={session} onSignOut={onSignOut} />
        <Banner health={health} />
      </div>
      {view === 'runtime' ? (
        <RuntimeView connection={connection} />
      ) : (
        <BoardView state={state} queues={queues} needs={needs} />
      )}
      {ticket !== undefined && <TicketView key={ticket} name={ticket} question={question} />}
      {agent !== undefined && <Conversation key={`with ${agent}`} agent={agent} />}
      <Dialogs />
    </>
  );
}
