// What has happened around a ticket. It is read on demand, and again when the streams show a change.
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { shortCommit } from '../../domain/landings/landing.js';
import type { BoardMessage, Ticket } from '../../protocol/rows.js';
import { openHandover } from '../board/handover.js';
import { openReview } from '../board/review.js';
import { type Composer, type Entry, Thread } from '../board/thread.js';
import { useCell } from '../live/cell.js';
import { useProjectClient } from '../live/project-client.js';
import { type Reading, useList, useNews } from '../live/reading.js';
import { handoverWords, isWorthTelling, reviewWords, stepsOf } from '../model/timeline.js';
import { Failure } from '../ui/form.js';
import { Icon } from '../ui/icon.js';
import { Age } from '../ui/labels.js';
import { Markdown } from '../ui/markdown.js';
import { Change } from './history.js';

export function Requests({ ticket: { id: ticket, title } }: { ticket: Ticket }): VNode {
  const client = useProjectClient();
  const { board } = useCell(client.feed.state);
  const news = useNews(({ kind }) => /^(review|handover)\./.test(kind));
  const reviews = useList('reviews/list', { ticket }, (page) => page.reviews, news);
  const handovers = useList('handovers/list', { ticket }, (page) => page.handovers, news);
  const error = reviews.error ?? handovers.error;
  const mayAnswer = (id: string): boolean | undefined =>
    client.canWrite && board?.reviews.some((open) => open.id === id);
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
              {reviewWords(review)} {review.commit && <code>{shortCommit(review.commit)}</code>}{' '}
              <Age sinceMs={review.createdAtMs} />
            </p>
            {review.note && <Markdown text={review.note} />}
          </div>
          {(mayAnswer(review.id) || review.commit) && (
            <button type="button" class="button" onClick={() => openReview(review)}>
              {mayAnswer(review.id) ? 'Answer' : 'See the change'}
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
      <Failure error={error} />
    </>
  );
}

interface ActivityProps {
  ticket: Ticket;
  comments: Reading<BoardMessage>;
  composer: Composer;
}

export function useComments(ticket: string | undefined): Reading<BoardMessage> {
  // A reply's signal names the message that it answers, and not that one's ticket.
  const news = useNews(
    ({ kind, about = '' }) =>
      kind.startsWith('message.') && (about === ticket || about.startsWith('m')),
  );
  const input = ticket !== undefined && { ticket };
  return useList('messages/list', input, (page) => page.messages, news);
}

/** A ticket's history and comments, oldest first. */
export function Activity({ ticket, comments, composer }: ActivityProps): VNode {
  const { id, version } = ticket;
  const history = useList('history/list', { ticket: id }, (page) => page.changes, version);
  // Not for each new version of the ticket, whose values the history may not have reached.
  const steps = useMemo(() => stepsOf(history.rows ?? [], ticket), [history.rows]);
  const changes = steps.filter(isWorthTelling).map((step): Entry => {
    const { id: key, tsMs } = step.change;
    return { id: key, tsMs, draw: () => <Change key={key} step={step} ticket={ticket} /> };
  });
  return (
    <div class="activity">
      <h3>History and comments</h3>
      <Thread
        label="History and comments"
        messages={comments.rows ?? []}
        others={changes}
        composer={composer}
      />
      <Failure error={comments.error ?? history.error} />
    </div>
  );
}
