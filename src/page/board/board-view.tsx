import type { VNode } from 'preact';
import { ALL_LISTS } from '../../protocol/blackboard.js';
import { AwayPanel } from '../landing/away-panel.js';
import { QueuePanel, useEndedLandings } from '../landing/queue-panel.js';
import { useCell } from '../live/cell.js';
import type { ProjectState } from '../live/project-feed.js';
import type { Need } from '../model/needs.js';
import type { Queues } from '../model/queues.js';
import { TicketsPanel } from '../tickets/tickets-panel.js';
import { AgentsPanel, useKnownAgents } from './agents-panel.js';
import { unsentAnswers } from './answers.js';
import { ClaimsPanel } from './claims-panel.js';
import { NeedsPanel } from './needs-panel.js';
import { SignalsPanel } from './signals-panel.js';
import { Welcome } from './welcome.js';

interface BoardViewProps {
  state: ProjectState;
  queues: Queues;
  needs: Need[];
}

export function BoardView({ state, queues, needs }: BoardViewProps): VNode {
  const { board, tickets, signals, hasSignalGap, refusal } = state;
  const isAnswering = useCell(unsentAnswers).length > 0;
  const known = useKnownAgents();
  const ended = useEndedLandings();
  const hasNoRows = board?.complete && ALL_LISTS.every((list) => !board[list]?.length);
  if (!board || (hasNoRows && !tickets)) {
    return (
      <main class="gate">
        <p>
          {refusal ? 'This project can’t be shown. Choose another above.' : 'Reading the board…'}
        </p>
      </main>
    );
  }

  const { complete, claims } = board;
  const isEmpty =
    hasNoRows && tickets?.size === 0 && needs.length + known.length === 0 && !isAnswering;
  return (
    <main class="board">
      <a class="button skip" href="#tickets">
        Skip to the tickets
      </a>
      <div class="work">
        {isEmpty ? (
          <Welcome />
        ) : (
          <>
            <AwayPanel ended={ended} needs={needs} />
            <NeedsPanel needs={needs} isComplete={complete} />
            <QueuePanel board={board} ended={ended ?? []} />
            <AgentsPanel board={board} holds={queues.holds} known={known} />
            <ClaimsPanel claims={claims} queues={queues} isComplete={complete} />
          </>
        )}
        {tickets ? (
          <TicketsPanel tickets={tickets} />
        ) : (
          <p class="tickets nothing">Reading the tickets…</p>
        )}
      </div>
      <SignalsPanel signals={signals} hasGap={hasSignalGap} isComplete={complete} />
    </main>
  );
}
