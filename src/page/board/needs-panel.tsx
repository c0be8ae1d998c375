import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { clip, someOf } from '../../protocol/text.js';
import { nameOf } from '../../domain/tickets/ticket.js';
import { openPause } from '../landing/queue-panel.js';
import { useCell } from '../live/cell.js';
import { type ProjectClient, useProjectClient } from '../live/project-client.js';
import { goTo } from '../live/route.js';
import { keyOf, type Need } from '../model/needs.js';
import { counted, figure, sentence } from '../model/text.js';
import { Icon, type IconName } from '../ui/icon.js';
import { Age } from '../ui/labels.js';
import { LongList } from '../ui/long-list.js';
import { tellFailure } from '../ui/notices.js';
import { Nothing, Panel } from '../ui/panel.js';
import { AnswerBox, dismissQuestion, QuestionText, unsentAnswers } from './answers.js';
import { openHandover } from './handover.js';
import { NotifyButton } from './notifications.js';
import { forceRelease } from './release.js';
import { openReview } from './review.js';

const SHOWN_AT_FIRST = 8;

const KINDS: Record<Need['kind'], { name: string; noun?: string; icon: IconName }> = {
  question: { name: 'Question', icon: 'question' },
  review: { name: 'Review', icon: 'review' },
  handover: { name: 'Handover', icon: 'handover' },
  message: { name: 'Unread', icon: 'message' },
  taken: { name: 'Taken over', noun: 'taken handover', icon: 'handover' },
  queue: { name: 'Queue', icon: 'queue' },
  abandoned: { name: 'Abandoned', noun: 'abandoned ticket', icon: 'abandoned' },
  paused: { name: 'Queue paused', noun: 'paused queue', icon: 'hold' },
  conflict: { name: 'Would conflict', icon: 'warning' },
  overlap: { name: 'Overlap', icon: 'overlap' },
};

export function NeedsPanel({ needs, isComplete }: { needs: Need[]; isComplete: boolean }): VNode {
  const { project } = useProjectClient();
  const [showsAll, setShowsAll] = useState(false);
  const open = new Set(needs.map(keyOf));
  // A card that is being written on keeps its place, whatever the board does with it.
  const begun = useCell(unsentAnswers).flatMap((unsent) =>
    unsent.project === project ? unsent.need : [],
  );
  const first = showsAll ? needs : needs.slice(0, SHOWN_AT_FIRST);
  const drawn = useRef<string[]>([]);
  const placeOf = (need: Need): number => Math.max(drawn.current.indexOf(keyOf(need)), 0);
  const rows = first.filter((need) => begun.every((other) => keyOf(other) !== keyOf(need)));
  for (const need of begun.sort((left, right) => placeOf(left) - placeOf(right)))
    rows.splice(placeOf(need), 0, need);
  drawn.current = rows.map(keyOf);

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
        <Nothing isComplete={isComplete}>Nothing needs you.</Nothing>
      ) : (
        <LongList label="What needs you" class="need-cards" rows={rows}>
          {(need) => <NeedCard key={keyOf(need)} need={need} isOpen={open.has(keyOf(need))} />}
        </LongList>
      )}
    </Panel>
  );
}

/** So that one kind can't hide the others by filling the first places. */
export function tallyOf(needs: readonly Need[]): string {
  const counts = new Map<Need['kind'], number>();
  for (const { kind } of needs) counts.set(kind, (counts.get(kind) ?? 0) + 1);
  return Array.from(counts, ([kind, count]) => counted(count, KINDS[kind].noun ?? kind)).join(
    ' · ',
  );
}

function actionFor(
  { kind, row, title }: Need,
  client: ProjectClient,
): { verb: string; run: () => void } | false {
  switch (kind) {
    case 'question': {
      const ticket = client.feed.state.value.tickets?.get(row.ticket ?? '');
      return (
        !!ticket && {
          verb: 'Ticket',
          run: () => goTo({ ticket: nameOf(ticket), question: row.id }),
        }
      );
    }
    case 'review':
      return { verb: client.canWrite ? 'Answer' : 'Read', run: () => openReview(row) };
    case 'message':
      return { verb: 'Read', run: () => goTo({ agent: row.agent }) };
    case 'taken':
      return { verb: 'Read note', run: () => openHandover(row, `The work of ${row.agent}`) };
    case 'handover':
      return { verb: 'Read note', run: () => openHandover(row, title) };
    case 'queue':
      return client.canForce && { verb: 'Release', run: () => forceRelease(client, row.id) };
    case 'paused':
      return { verb: 'Details', run: () => openPause(row, title) };
    case 'conflict':
    case 'abandoned':
      return { verb: 'Open', run: () => goTo({ ticket: nameOf(row) }) };
    case 'overlap':
      return false;
  }
}

/** For the cards that nothing else may ever end. */
function dismissalOf({ kind, row }: Need, client: ProjectClient): (() => Promise<unknown>) | false {
  if (kind === 'abandoned')
    return () => client.write('tickets/update', { ticket: row.id, abandonedBy: null });
  return kind === 'question' && (() => dismissQuestion(client, row.id));
}

function NeedCard({ need, isOpen }: { need: Need; isOpen: boolean }): VNode {
  const client = useProjectClient();
  const { kind, title, detail, sinceMs, waiters, isForMe } = need;
  const action = actionFor(need, client);
  const dismiss = client.canWrite && isOpen && dismissalOf(need, client);
  const isTall = kind === 'question' && (title.length > 160 || title.split('\n').length > 4);
  const label = clip(title, 200);
  return (
    <li class={`need ${kind}${isTall ? ' tall' : ''}`}>
      <div class="need-head">
        <span class="need-kind">
          <Icon name={KINDS[kind].icon} />
          {KINDS[kind].name}
        </span>
        {isForMe && <span class="tag accent">For you</span>}
        {waiters.length > 0 && (
          <span class={waiters.length > 1 ? 'tag warn' : 'tag'} title={someOf(waiters, 20)}>
            {figure(waiters.length)} waiting
          </span>
        )}
        <Age sinceMs={sinceMs} />
        {dismiss && (
          <button
            class="icon-button"
            title="Dismiss"
            aria-label={`Dismiss: ${label}`}
            onClick={() =>
              void dismiss().catch((error: unknown) => tellFailure('It stays.', error))
            }
          >
            <Icon name="close" />
          </button>
        )}
      </div>
      {need.kind === 'question' ? (
        <QuestionText question={need.row} />
      ) : (
        <p class="need-title" title={title}>
          {kind === 'paused' ? sentence(title) : title}
        </p>
      )}
      <div class="need-foot">
        <p>{detail}</p>
        {action && (
          <button class="button" aria-label={`${action.verb}: ${label}`} onClick={action.run}>
            {action.verb}
          </button>
        )}
      </div>
      {need.kind === 'question' && client.canWrite && <AnswerBox need={need} isOpen={isOpen} />}
    </li>
  );
}
