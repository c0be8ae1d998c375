// A review: the change of its very commit, and the verdict on it.
import type { VNode } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { shortCommit } from '../../domain/landings/landing.js';
import { LIMITS } from '../../protocol/limits.js';
import type { Change, OpenReview } from '../../protocol/rows.js';
import { useCell } from '../live/cell.js';
import { useProjectClient } from '../live/project-client.js';
import { useList } from '../live/reading.js';
import { filesOfDiff } from '../model/diff.js';
import { counted, figure } from '../model/text.js';
import { ask, type Close, Dialog, Facts } from '../ui/dialog.js';
import { DiffLines } from '../ui/diff.js';
import { Folded } from '../ui/folded.js';
import { Failure, Reason, TextBox } from '../ui/form.js';
import { Agent } from '../ui/labels.js';
import { memo } from '../ui/long-list.js';
import { tell } from '../ui/notices.js';

export function openReview(review: OpenReview): void {
  void ask((close) => <ReviewDialog review={review} close={close} />);
}

function ReviewDialog({ review, close }: { review: OpenReview; close: Close }): VNode {
  const client = useProjectClient();
  const { board, tickets } = useCell(client.feed.state);
  const [note, setNote] = useState('');
  const { id, subject, agent, reviewer, commit, ticket = '' } = review;
  const isOpen = board?.reviews.some((open) => open.id === id);
  const [mayAnswer] = useState(isOpen && client.canWrite);
  const { rows: [whole] = [], error } = useList('diffs/get', { review: id }, (got) => [got]);
  const waiting = board?.landings.find((it) => it.commit === commit && it.cause === 'approval');

  const answer = async (choice: string): Promise<void> => {
    const verdict = choice === 'approve' ? 'approve' : 'changes';
    await client.write('reviews/answer', { review: id, verdict, commit, note: note || undefined });
    tell(verdict === 'approve' ? `Approved the work of ${agent}.` : `Asked ${agent} for changes.`);
    close();
  };
  const buttons = mayAnswer && (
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
      title={mayAnswer ? 'Answer a review' : 'Review'}
      size={commit ? 'full' : undefined}
      closeVerb={mayAnswer ? 'Cancel' : 'Close'}
      isUnsaved={note.trim() !== ''}
      warning={
        mayAnswer && !isOpen && 'It has been answered, withdrawn or superseded in the meantime.'
      }
      close={close}
      onSubmit={answer}
      pinned={
        mayAnswer && (
          <TextBox isBare label="Note" name="note" rows={2} value={note} onChange={setNote} />
        )
      }
      buttons={buttons}
    >
      <p class="quoted">{subject}</p>
      <Facts
        facts={{
          From: <Agent agent={agent} />,
          'Asked of': reviewer ? <Agent agent={reviewer} /> : 'Anyone',
          Commit: commit && <code>{commit}</code>,
          Ticket: tickets?.get(ticket)?.title,
          Landing: waiting && `${shortCommit(waiting.commit)} is queued, and waits for approval.`,
        }}
      />
      {whole?.change && <ChangeView change={whole.change} />}
      {whole && !whole.change && commit && (
        <p class="hint">No diff is kept with it. Read the commit in git.</p>
      )}
      <Failure error={error} />
    </Dialog>
  );
}

const ChangeView = memo(({ change }: { change: Change }) => <Files change={change} />);

function Files({ change: { files, diff, isCut } }: { change: Change }): VNode {
  const parts = useMemo(() => filesOfDiff(diff), [diff]);
  const sections = useRef(new Map<string, HTMLElement | null>()).current;
  const names = new Set(parts.map(({ name }) => name));
  const total = (count: 'added' | 'removed'): number =>
    files.reduce((sum, file) => sum + file[count], 0);
  const goToFile = (path: string): void => {
    sections.get(path)?.focus({ preventScroll: true });
    sections.get(path)?.scrollIntoView();
  };
  const cut = `This is not all of the change: a review keeps ${LIMITS.diffBytes / 1_024} KiB and ${LIMITS.filesInReview} files of it. Read the rest in git.`;
  return (
    <>
      <h3 class="changed-file">
        {counted(files.length, 'file')} <Counts added={total('added')} removed={total('removed')} />
      </h3>
      <Reason reason={isCut && cut} />
      <Folded>
        <ul aria-label="Changed files">
          {files.map(({ path, ...counts }) => (
            <li key={path}>
              <button
                type="button"
                class="changed-file"
                disabled={!names.has(path)}
                onClick={() => goToFile(path)}
              >
                <code>{path}</code> <Counts {...counts} />
              </button>
            </li>
          ))}
        </ul>
      </Folded>
      {parts.map(({ name, lines }) => (
        <section class="file-diff" tabIndex={-1} ref={(it) => void sections.set(name, it)}>
          <h4 class="code">{name}</h4>
          <DiffLines lines={lines} />
        </section>
      ))}
      {isCut && <p class="hint">The diff is cut here.</p>}
    </>
  );
}

function Counts({ added, removed }: { added: number; removed: number }): VNode {
  return (
    <span class="counts">
      <span class="good">+{figure(added)}</span> <span class="bad">−{figure(removed)}</span>
    </span>
  );
}
