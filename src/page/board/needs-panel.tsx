import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { someOf } from '../../protocol/text.js';
import { nameOf } from '../../domain/tickets/ticket.js';
import { useCell } from '../live/cell.js';
import { type ProjectClient, useProjectClient } from '../live/project-client.js';
import { goTo } from '../live/route.js';
import { keyOf, type Need } from '../model/needs.js';
import { counted, figure } from '../model/text.js';
import { Icon } from '../ui/icon.js';
import { Age } from '../ui/labels.js';
import { LongList } from '../ui/long-list.js';
import { Nothing, Panel } from '../ui/panel.js';
import { forceRelease, openHandover, openReview } from './actions.js';
import { AnswerBox, QuestionText, unsentAnswers } from './answers.js';
import { NotifyButton } from './notifications.js';

const SHOWN_AT_FIRST = 8;

export function NeedsPanel({ needs, isComplete }: { needs: Need[]; isComplete: boolean }): VNode {
  const { project } = useProjectClient();
  const [showsAll, setShowsAll] = useState(false);
  const open = new Set(needs.map(keyOf));
  // A card that is being written on stays, wherever the board has put it.
  const begun = useCell(unsentAnswers).flatMap((unsent) =>
    unsent.project === project ? unsent.need : [],
  );
  const first = showsAll ? needs : needs.slice(0, SHOWN_AT_FIRST);
  const rows = [
    ...begun.filter((need) => first.every((other) => keyOf(other) !== keyOf(need))),
    ...first,
  ];

  const tools = (
    <>
      {needs.length > SHOWN_AT_FIRST && (
        <>
          <p class="hint tally">{tallyOf(needs)}</p>
          <button
            class="button quiet"
            aria-expanded={showsAll}
            onClick={() => setShowsAll(!showsAll)}
          >
            {showsAll ? 'Show fewer' : `Show all ${figure(needs.length)}`}
          </button>
        </>
      )}
      <NotifyButton />
    </>
  );
  return (
    <Panel title="Needs you" class="needs" count={needs.length} tools={tools}>
      {rows.length === 0 ? (
        <Nothing isComplete={isComplete}>
          Nothing needs you: no question, review, handover, queue, abandoned ticket or overlap.
        </Nothing>
      ) : (
        <LongList label="What needs you" class="need-cards" rows={rows}>
          {(need) => <NeedCard key={keyOf(need)} need={need} isOpen={open.has(keyOf(need))} />}
        </LongList>
      )}
    </Panel>
  );
}

/** So that one kind can't hide the others by filling the first places. */
function tallyOf(needs: readonly Need[]): string {
  const counts = new Map<string, number>();
  for (const { kind } of needs) counts.set(kind, (counts.get(kind) ?? 0) + 1);
  const nounOf = (kind: string): string => (kind === 'abandoned' ? 'abandoned ticket' : kind);
  return Array.from(counts, ([kind, count]) => counted(count, nounOf(kind))).join(' · ');
}

function actionFor(
  { kind, row, title }: Need,
  client: ProjectClient,
): { verb: string; run: () => void } | false {
  switch (kind) {
    case 'question': {
      const ticket = client.feed.state.value.tickets?.get(row.ticket ?? '');
      return !!ticket && { verb: 'Ticket', run: () => goTo({ ticket: nameOf(ticket) }) };
    }
    case 'review':
      return client.canWrite && { verb: 'Answer', run: () => openReview(row) };
    case 'handover':
      return { verb: 'Read note', run: () => openHandover(row, title) };
    case 'queue':
      return client.canForce && { verb: 'Release', run: () => forceRelease(client, row.id) };
    case 'abandoned':
      return { verb: 'Open', run: () => goTo({ ticket: nameOf(row) }) };
    case 'overlap':
      return false;
  }
}

function NeedCard({ need, isOpen }: { need: Need; isOpen: boolean }): VNode {
  const client = useProjectClient();
  const { kind, title, detail, sinceMs, waiters, isForMe } = need;
  const action = actionFor(need, client);
  return (
    <li class={`need ${kind}`}>
      <div class="need-head">
        <span class="need-kind">
          <Icon name={kind} />
          {kind.charAt(0).toUpperCase() + kind.slice(1)}
        </span>
        {isForMe && <span class="tag accent">For you</span>}
        {waiters.length > 0 && (
          <span class={waiters.length > 1 ? 'tag warn' : 'tag'} title={someOf(waiters, 20)}>
            {figure(waiters.length)} waiting
          </span>
        )}
        <Age sinceMs={sinceMs} />
      </div>
      {need.kind === 'question' ? (
        <QuestionText question={need.row} />
      ) : (
        <p class="need-title" title={title}>
          {title}
        </p>
      )}
      <div class="need-foot">
        <p>{detail}</p>
        {action && (
          <button class="button" aria-label={`${action.verb}: ${title}`} onClick={action.run}>
            {action.verb}
          </button>
        )}
      </div>
      {need.kind === 'question' && client.canWrite && <AnswerBox need={need} isOpen={isOpen} />}
    </li>
  );
}
