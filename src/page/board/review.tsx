import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { OpenReview } from '../../protocol/rows.js';
import { useCell } from '../live/cell.js';
import { useProjectClient } from '../live/project-client.js';
import { ask, type Close, Dialog, Facts } from '../ui/dialog.js';
import { TextBox } from '../ui/form.js';
import { Agent } from '../ui/labels.js';
import { tell } from '../ui/notices.js';

export function openReview(review: OpenReview): void {
  void ask((close) => <ReviewDialog review={review} close={close} />);
}

function ReviewDialog({ review, close }: { review: OpenReview; close: Close }): VNode {
  const client = useProjectClient();
  const { board, tickets } = useCell(client.feed.state);
  const [note, setNote] = useState('');
  const { id, subject, agent, reviewer, commit, ticket = '' } = review;
  const hasEnded = board?.reviews.every((open) => open.id !== id);
  const answer = async (choice: string): Promise<void> => {
    const verdict = choice === 'approve' ? 'approve' : 'changes';
    await client.write('reviews/answer', { review: id, verdict, commit, note: note || undefined });
    tell(verdict === 'approve' ? `Approved the work of ${agent}.` : `Asked ${agent} for changes.`);
    close();
  };
  const buttons = (
    <>
      <button class="button" value="changes">
        Request changes
      </button>
      <button class="button primary" value="approve">
        Approve
      </button>
    </>
  );
  return (
    <Dialog
      title="Answer a review"
      isUnsaved={note.trim() !== ''}
      warning={hasEnded && 'It has been answered, withdrawn or superseded in the meantime.'}
      close={close}
      onSubmit={answer}
      buttons={buttons}
    >
      <p class="quoted">{subject}</p>
      <Facts
        facts={{
          From: <Agent agent={agent} />,
          'Asked of': reviewer ? <Agent agent={reviewer} /> : 'Anyone',
          Commit: commit && <code>{commit}</code>,
          Ticket: tickets?.get(ticket)?.title,
        }}
      />
      <TextBox label="Note" name="note" rows={3} value={note} onChange={setNote} />
    </Dialog>
  );
}
