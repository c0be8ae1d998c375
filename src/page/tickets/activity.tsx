// What has happened around a ticket. It is read on demand, and again when the streams show a change.
import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Ticket } from '../../client/index.js';
import { openHandover, openReview } from '../board/actions.js';
import { useCell } from '../live/cell.js';
import { useProjectClient } from '../live/project-client.js';
import { useList } from '../live/reading.js';
import { figure } from '../model/text.js';
import { changeWords, commentWords, handoverWords, reviewWords } from '../model/timeline.js';
import { Reason } from '../ui/form.js';
import { Icon } from '../ui/icon.js';
import { Age, AgentName } from '../ui/labels.js';
import { Markdown } from '../ui/markdown.js';
import { reasonOf } from '../ui/notices.js';

const ENTRIES_PER_STEP = 50;

export function Requests({ ticket: { id: ticket, title } }: { ticket: Ticket }): VNode {
  const client = useProjectClient();
  const { board, signals } = useCell(client.feed.state);
  const news = signals.findLast(({ kind }) => /^(review|handover)\./.test(kind))?.cursor;
  const reviews = useList('reviews/list', { ticket }, (page) => page.reviews, news);
  const handovers = useList('handovers/list', { ticket }, (page) => page.handovers, news);
  const error = reviews.error ?? handovers.error;
  return (
    <>
      {reviews.rows?.map((review) => (
        <div key={review.id} class="request review">
          <Icon name="review" />
          <div>
            <p>
              <b>Review:</b> {review.subject}
            </p>
            <p class="hint">
              {reviewWords(review)} <Age sinceMs={review.createdAtMs} />
            </p>
            {review.note && <Markdown text={review.note} />}
          </div>
          {client.canWrite && board?.reviews.some(({ id }) => id === review.id) && (
            <button type="button" class="button" onClick={() => openReview(review)}>
              Answer
            </button>
          )}
        </div>
      ))}
      {handovers.rows?.map((handover) => (
        <div key={handover.id} class="request handover">
          <Icon name="handover" />
          <div>
            <p>
              <b>Handover:</b> {handoverWords(handover)} <Age sinceMs={handover.createdAtMs} />
            </p>
            <Markdown text={handover.note} />
          </div>
          {client.canWrite && handover.state === 'open' && (
            <button type="button" class="button" onClick={() => openHandover(handover, title)}>
              Open
            </button>
          )}
        </div>
      ))}
      <Reason reason={error !== undefined && reasonOf(error)} />
    </>
  );
}

interface ActivityProps {
  ticket: Ticket;
  /** The person's last comment, which is brought into view. */
  sent: string | undefined;
}

/** A ticket's history and comments, oldest first. */
export function Activity({ ticket: row, sent }: ActivityProps): VNode {
  const { signals } = useCell(useProjectClient().feed.state);
  const [limit, setLimit] = useState(ENTRIES_PER_STEP);
  const list = useRef<HTMLUListElement>(null);
  const ticket = row.id;

  // A reply's signal names the message that it answers, and not that one's ticket.
  const news = signals.findLast(
    ({ kind, about }) =>
      kind.startsWith('message.') && (about === ticket || about?.startsWith('m')),
  )?.cursor;
  const comments = useList('messages/list', { ticket }, (page) => page.messages, news);
  const history = useList('history/list', { ticket }, (page) => page.changes, row.version);
  const error = comments.error ?? history.error;

  const entries = [
    ...(history.rows ?? []).map((change) => ({ ...change, words: changeWords(change), text: '' })),
    ...(comments.rows ?? []).map((comment) => ({ ...comment, words: commentWords(comment) })),
  ].sort((left, right) => left.tsMs - right.tsMs);
  const hasSent = entries.some(({ id }) => id === sent);
  useLayoutEffect(() => {
    if (hasSent) list.current?.lastElementChild?.scrollIntoView({ block: 'nearest' });
  }, [sent, hasSent]);

  return (
    <div class="activity">
      <h3>History and comments</h3>
      {entries.length > limit && (
        <button type="button" class="button" onClick={() => setLimit(limit + ENTRIES_PER_STEP)}>
          Show earlier ones ({figure(entries.length - limit)})
        </button>
      )}
      <ul ref={list} aria-label="History and comments">
        {entries.slice(-limit).map(({ id, agent, words, text, tsMs }) => (
          <li key={id} class={text ? 'comment' : 'change'}>
            <p>
              {agent !== undefined && <AgentName agent={agent} />} {words} <Age sinceMs={tsMs} />
            </p>
            {text && <Markdown text={text} />}
          </li>
        ))}
      </ul>
      <Reason reason={error !== undefined && reasonOf(error)} />
    </div>
  );
}
