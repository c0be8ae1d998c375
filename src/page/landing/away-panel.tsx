import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { shortCommit } from '../../domain/landings/landing.js';
import type { Landing } from '../../protocol/rows.js';
import { type Landed, type Stuck, workReportOf } from '../../protocol/work-report.js';
import { tallyOf } from '../board/needs-panel.js';
import { useAbsence, useInput } from '../live/absence.js';
import { useCell } from '../live/cell.js';
import { useProjectClient } from '../live/project-client.js';
import { serverNow } from '../live/session.js';
import type { Need } from '../model/needs.js';
import { counted, figure, moment } from '../model/text.js';
import { openHold } from '../tickets/hold.js';
import { Icon } from '../ui/icon.js';
import { Age, AgentName, TicketTitle } from '../ui/labels.js';
import { LongList } from '../ui/long-list.js';
import { Panel } from '../ui/panel.js';

interface AwayPanelProps {
  ended: Landing[] | undefined;
  needs: Need[];
}

/** It is there if work has landed or got stuck since the person was here, until they have seen it. */
export function AwayPanel({ ended: landings, needs }: AwayPanelProps): VNode | null {
  const { feed, project } = useProjectClient();
  const { board, tickets, isCurrent } = useCell(feed.state);
  const { sinceMs, end } = useAbsence(project);
  const report = useMemo(() => {
    if (sinceMs === undefined || !board || !tickets || !landings) return undefined;
    return workReportOf({ board, tickets, landings, sinceMs, nowMs: serverNow.value });
  }, [sinceMs, tickets, landings, board === undefined]);
  const isNew = ({ ticket }: Stuck): boolean => ticket.updatedAtMs > (sinceMs ?? Infinity);
  const hasNews = report && (report.landed.length > 0 || report.stuck.some(isNew));
  useInput(isCurrent && landings !== undefined && !hasNews && end);
  if (!hasNews) return null;

  const { landed, markedDone, stuck } = report;
  const tools = (
    <>
      <p class="hint">{sinceMs ? `Since ${moment(sinceMs)}` : 'Your first visit'}</p>
      <button class="button" onClick={end}>
        Got it
      </button>
    </>
  );
  return (
    <Panel title="Since you were away" class="panel absence" tools={tools}>
      <div class="away-parts">
        <div class="good">
          <h3>
            <Icon name="landed" /> {figure(landed.length)} landed
            {markedDone.length > 0 && (
              <span class="hint">and {figure(markedDone.length)} only marked done</span>
            )}
          </h3>
          <LongList label="Landed" class="away-rows" rows={landed}>
            {(row) => <LandedRow key={`${row.commit} ${row.ticket?.id} ${row.title}`} row={row} />}
          </LongList>
        </div>
        <div class={stuck.length > 0 ? 'warn' : 'plain'}>
          <h3>
            <Icon name="hold" /> {figure(stuck.length)} on hold
          </h3>
          <LongList label="On hold" class="away-rows" rows={stuck}>
            {(row) => <StuckRow key={row.ticket.id} row={row} />}
          </LongList>
        </div>
      </div>
      <p class="gap">
        {needs.length > 0 ? `Needs you: ${tallyOf(needs)}` : 'Nothing waits for you.'}
      </p>
    </Panel>
  );
}

function LandedRow({ row: { title, ticket, agent, commit, tsMs } }: { row: Landed }): VNode {
  return (
    <li>
      <p>{ticket ? <TicketTitle ticket={ticket} /> : title}</p>
      <p class="landing-facts">
        <code>{shortCommit(commit)}</code>
        {agent !== undefined && <AgentName agent={agent} />}
        <Age sinceMs={tsMs} />
      </p>
    </li>
  );
}

function StuckRow({ row: { ticket, reason, holdsUp } }: { row: Stuck }): VNode {
  const { canWrite } = useProjectClient();
  return (
    <li class="stuck">
      <div>
        <p>
          <TicketTitle ticket={ticket} />{' '}
          {holdsUp > 0 && <span class="tag warn">holds up {counted(holdsUp, 'ticket')}</span>}
        </p>
        <p class="hold-reason">{reason}</p>
      </div>
      {canWrite && (
        <button
          class="button"
          aria-label={`Release the hold on ${ticket.title}`}
          onClick={() => openHold(ticket)}
        >
          Release
        </button>
      )}
    </li>
  );
}
