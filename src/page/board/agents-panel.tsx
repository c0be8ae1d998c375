import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Blackboard } from '../../client/index.js';
import { unique } from '../../common/collections.js';
import { type Holds, waitingRow } from '../../paths/places.js';
import type { KnownAgent, Signal, Ticket } from '../../protocol/rows.js';
import { someOf } from '../../protocol/text.js';
import { useCell } from '../live/cell.js';
import { myName } from '../live/preferences.js';
import { useProjectClient } from '../live/project-client.js';
import { useList, useNews } from '../live/reading.js';
import { goTo, route } from '../live/route.js';
import { type AgentRow, agentRowsOf, goneRowsOf, ticketsByAgent } from '../model/agents.js';
import { heldBy } from '../model/queues.js';
import { counted, searchFor } from '../model/text.js';
import { Icon } from '../ui/icon.js';
import { Age, AgentLink, Avatar, Running, TicketTitle } from '../ui/labels.js';
import { LongList } from '../ui/long-list.js';
import { Filter, Nothing, Panel } from '../ui/panel.js';

const LINES_PER_AGENT = 5;

const NONE: KnownAgent[] = [];

/** Whoever has written to the store, so that a conversation can be found after its agent has gone. */
export function useKnownAgents(): KnownAgent[] {
  const news = useNews(
    ({ kind, agent }) => kind.startsWith('message.') && known.every(({ id }) => id !== agent),
  );
  const known: KnownAgent[] = useList('agents/list', {}, (page) => page.agents, news).rows ?? NONE;
  return known;
}

interface AgentsPanelProps {
  board: Blackboard;
  holds: Holds;
  known: KnownAgent[];
}

export function AgentsPanel({ board, holds, known }: AgentsPanelProps): VNode {
  const { agents: query = '' } = useCell(route);
  const me = useCell(myName) ?? '';
  const here = useMemo(() => agentRowsOf(board), [board.peers, board.claims, board.queue]);
  const all = useMemo(
    () => here.concat(goneRowsOf(known, [me, ...here.map(({ agent }) => agent)])),
    [here, known, me],
  );
  const { tickets, signals } = useCell(useProjectClient().feed.state);
  const working = useMemo(() => ticketsByAgent(tickets?.values() ?? []), [tickets]);
  const lastOf = useMemo(() => new Map(signals.map((it) => [it.agent, it])), [signals]);
  const matches = searchFor(query);
  const rows =
    query === ''
      ? all
      : all.filter(({ agent, state, announcements, claimIntent }) =>
          matches(
            agent,
            state,
            claimIntent,
            ...(working.get(agent) ?? []).flatMap(({ key, title }) => [key, title]),
            ...announcements.flatMap((one) => [one.intent, ...one.paths]),
          ),
        );
  const filter = <Filter label="Filter agents" part="agents" />;
  return (
    <Panel title="Agents" class="panel agents" count={here.length} tools={filter}>
      {rows.length === 0 ? (
        <Nothing query={query} isComplete={board.complete}>
          Nobody is here.
        </Nothing>
      ) : (
        <LongList label="Agents" class="agent-rows" rows={rows}>
          {(row) => (
            <AgentLine
              key={row.agent}
              row={row}
              holds={holds}
              tickets={working.get(row.agent)}
              last={lastOf.get(row.agent)}
            />
          )}
        </LongList>
      )}
    </Panel>
  );
}

interface AgentLineProps {
  row: AgentRow;
  holds: Holds;
  tickets: Ticket[] | undefined;
  /** The last thing that it did. */
  last: Signal | undefined;
}

function AgentLine({ row, holds, tickets = [], last }: AgentLineProps): VNode {
  const { agent, state, announcements, claimCount, claimIntent, waits } = row;
  const unshown = announcements.length - LINES_PER_AGENT;
  // Its intents say no more than these signals do.
  const deed = last?.kind.startsWith('peer.') ? undefined : last;
  const isTold = announcements.length > 0 || tickets.length > 0 || state === 'gone';
  return (
    <li class={`agent-row ${state}`}>
      <Avatar agent={agent} />
      <div>
        <p class="agent-head">
          <AgentLink agent={agent} />
          {state !== 'active' && state !== 'away' && (
            <span class={state === 'waiting' ? 'tag warn' : 'tag'}>
              {state === 'gone' ? 'not here' : state}
            </span>
          )}
          <code>{someOf(unique(announcements.flatMap(({ paths }) => paths)))}</code>
          {claimCount > 0 && <span class="aside">{counted(claimCount, 'claim')}</span>}
        </p>
        {tickets.slice(0, LINES_PER_AGENT).map((ticket) => (
          <p key={ticket.id} class="intent" data-status={ticket.status}>
            <Icon name={ticket.status} />
            <span class="words">
              <TicketTitle ticket={ticket} />
            </span>
            {ticket.status === 'doing' && ticket.startedAtMs !== undefined && (
              <Running sinceMs={ticket.startedAtMs} />
            )}
          </p>
        ))}
        {announcements.slice(0, LINES_PER_AGENT).map(({ intent, paths, tsMs }) => (
          <p class="intent" title={[intent, ...paths].join('\n')}>
            <span class="words">{intent}</span>
            <Age sinceMs={tsMs} />
          </p>
        ))}
        {unshown > 0 && <p class="intent hint">and {unshown} more</p>}
        {!isTold && (claimIntent || (waits.length === 0 && !deed)) && (
          <p class={claimIntent ? 'intent' : 'intent hint'} title={claimIntent}>
            <span class="words">{claimIntent || 'Has announced nothing'}</span>
          </p>
        )}
        {deed && waits.length === 0 && (
          <p class="intent hint" title={deed.summary}>
            <span class="words">
              Last: {deed.kind.replace('.', ' ')}, {deed.summary}
            </span>
            <Age sinceMs={deed.tsMs} />
          </p>
        )}
        {waits.slice(0, LINES_PER_AGENT).map((waiter) => {
          const wait = waitingRow(holds, waiter);
          const words = `No. ${wait.position} for ${someOf(heldBy(wait), 2)}, behind ${someOf(wait.behind)}`;
          return (
            <p class="intent wait" title={words}>
              <span class="words">{words}</span>
            </p>
          );
        })}
      </div>
      <button
        class="icon-button"
        title="Open the conversation"
        aria-label={`Conversation with ${agent}`}
        onClick={() => goTo({ agent })}
      >
        <Icon name="message" />
      </button>
    </li>
  );
}
