import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { someOf } from '../../protocol/text.js';
import { type ProjectClient, useProjectClient } from '../live/project-client.js';
import type { Tickets } from '../model/columns.js';
import type { Need } from '../model/needs.js';
import { heldBy } from '../model/queues.js';
import { counted, figure } from '../model/text.js';
import { Icon } from '../ui/icon.js';
import { LongList } from '../ui/long-list.js';
import { Nothing, Panel } from '../ui/panel.js';
import { forceRelease, openHandover, openReview } from './actions.js';

const SHOWN_AT_FIRST = 8;

const KIND_NAMES = { review: 'Review', handover: 'Handover', queue: 'Queue', overlap: 'Overlap' };

interface NeedsPanelProps {
  needs: Need[];
  tickets: Tickets | undefined;
  isComplete: boolean;
}

export function NeedsPanel({ needs, tickets, isComplete }: NeedsPanelProps): VNode {
  const client = useProjectClient();
  const [showsAll, setShowsAll] = useState(false);
  const toggle = needs.length > SHOWN_AT_FIRST && (
    <>
      <p class="hint tally">{tallyOf(needs)}</p>
      <button class="button quiet" aria-expanded={showsAll} onClick={() => setShowsAll(!showsAll)}>
        {showsAll ? 'Show fewer' : `Show all ${figure(needs.length)}`}
      </button>
    </>
  );
  return (
    <Panel title="Needs you" class="needs" count={needs.length} tools={toggle}>
      {needs.length === 0 ? (
        <Nothing isComplete={isComplete}>
          Nothing needs you: no open review, handover, queue or overlap.
        </Nothing>
      ) : (
        <LongList
          label="What needs you"
          class="need-cards"
          rows={showsAll ? needs : needs.slice(0, SHOWN_AT_FIRST)}
        >
          {(need) => (
            <NeedCard
              key={`${need.kind} ${need.row.id}`}
              need={need}
              {...wordsFor(need, tickets, client)}
            />
          )}
        </LongList>
      )}
    </Panel>
  );
}

/** So that one kind can't hide the others by filling the first places. */
function tallyOf(needs: readonly Need[]): string {
  const counts = new Map<string, number>();
  for (const { kind } of needs) counts.set(kind, (counts.get(kind) ?? 0) + 1);
  return Array.from(counts, ([kind, count]) => counted(count, kind)).join(' · ');
}

interface Words {
  title: string;
  detail: string;
  action?: { verb: string; run: () => void } | false;
}

function wordsFor(
  { kind, row, waiters }: Need,
  tickets: Tickets | undefined,
  client: ProjectClient,
): Words {
  switch (kind) {
    case 'review':
      return {
        title: row.subject,
        detail: `${row.agent} asks ${row.reviewer ?? 'anyone'}`,
        action: client.canWrite && { verb: 'Answer', run: () => openReview(row) },
      };
    case 'handover': {
      const title = tickets?.get(row.ticket ?? '')?.title ?? `The work of ${row.agent}`;
      return {
        title,
        detail: `${row.agent} offers it to ${row.to ?? 'anyone'}`,
        action: { verb: 'Read note', run: () => openHandover(row, title) },
      };
    }
    case 'queue':
      return {
        title: someOf(heldBy(row)),
        detail: `${row.agent} holds it, ${waiters[0]} is next`,
        action: client.canForce && {
          verb: 'Release',
          run: () => forceRelease(client, row, waiters),
        },
      };
    case 'overlap':
      return { title: someOf(row.paths), detail: `${row.agents.join(' and ')} both work here` };
  }
}

function NeedCard({ need, title, detail, action }: Words & { need: Need }): VNode {
  const { kind, waiters, isForMe } = need;
  return (
    <li class={`need ${kind}`}>
      <div class="need-head">
        <span class="need-kind">
          <Icon name={kind} />
          {KIND_NAMES[kind]}
        </span>
        {isForMe && <span class="tag accent">For you</span>}
        {waiters.length > 0 && (
          <span class={waiters.length > 1 ? 'tag warn' : 'tag'} title={someOf(waiters, 20)}>
            {figure(waiters.length)} waiting
          </span>
        )}
      </div>
      <p class="need-title" title={title}>
        {title}
      </p>
      <div class="need-foot">
        <p title={detail}>{detail}</p>
        {action && (
          <button class="button" aria-label={`${action.verb}: ${title}`} onClick={action.run}>
            {action.verb}
          </button>
        )}
      </div>
    </li>
  );
}
