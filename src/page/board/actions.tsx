// What a person can do about the things that need them.
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Claim, Handover } from '../../client/index.js';
import type { OpenHandover, OpenReview } from '../../protocol/rows.js';
import { someOf } from '../../protocol/text.js';
import { type ProjectClient, useProjectClient } from '../live/project-client.js';
import { heldBy } from '../model/queues.js';
import { counted } from '../model/text.js';
import { ask, type Close, confirm, Dialog, Reason } from '../ui/dialog.js';
import { Agent, TimeLeft } from '../ui/labels.js';
import { reasonOf, tell } from '../ui/notices.js';

export function forceRelease(
  client: ProjectClient,
  claim: Claim,
  waiters: readonly string[],
): void {
  void confirm({
    title: 'Force a release?',
    verb: 'Force release',
    text: (
      <>
        <p>The holder may still be at work. The release goes on the record under your name.</p>
        <Facts
          facts={{
            Holder: <Agent agent={claim.agent} />,
            Holds: <code>{someOf(heldBy(claim), 12)}</code>,
            For: claim.intent,
            'Time left': <TimeLeft untilMs={claim.expiresAtMs} />,
            Waiting: someOf(waiters, 12),
          }}
        />
      </>
    ),
    async act() {
      await client.write('claims/release', { claim: claim.id, force: true, ifHolder: claim.agent });
      tell(`Released the claim of ${claim.agent}.`);
    },
  });
}

export function openReview(review: OpenReview): void {
  void ask((close) => <ReviewDialog review={review} close={close} />);
}

export function openHandover(handover: OpenHandover, title: string): void {
  void ask((close) => <HandoverDialog handover={handover} title={title} close={close} />);
}

function ReviewDialog({ review, close }: { review: OpenReview; close: Close }): VNode {
  const client = useProjectClient();
  const [note, setNote] = useState('');
  const { id, subject, agent, reviewer, commit, ticket } = review;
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
    <Dialog title="Answer a review" close={close} onSubmit={answer} buttons={buttons}>
      <p class="quoted">{subject}</p>
      <Facts
        facts={{
          From: <Agent agent={agent} />,
          'Asked of': reviewer ? <Agent agent={reviewer} /> : 'Anyone',
          Commit: commit && <code>{commit}</code>,
          Ticket: ticket && <code>{ticket}</code>,
        }}
      />
      <label class="field">
        Note
        <textarea rows={3} value={note} onInput={(event) => setNote(event.currentTarget.value)} />
      </label>
    </Dialog>
  );
}

interface HandoverDialogProps {
  handover: OpenHandover;
  title: string;
  close: Close;
}

function HandoverDialog({ handover: { id, agent, to }, title, close }: HandoverDialogProps): VNode {
  const client = useProjectClient();
  const [whole, setWhole] = useState<Handover>();
  const [reason, setReason] = useState<string>();
  useEffect(() => {
    client.read('handovers/list', { handover: id }).then(
      ({ handovers }) => setWhole(handovers[0]),
      (error: unknown) => setReason(reasonOf(error)),
    );
  }, [id]);
  const take = async (): Promise<void> => {
    await client.write('handovers/take', { handover: id, person: true });
    tell(`Took over from ${agent}.`);
    close();
  };
  const buttons = client.canWrite && <button class="button primary">Take it over</button>;
  return (
    <Dialog title="Handover" close={close} onSubmit={take} buttons={buttons}>
      {reason === undefined && <p class="quoted">{whole?.note ?? 'Reading the note…'}</p>}
      <Reason reason={reason} />
      <Facts
        facts={{
          Work: title,
          From: <Agent agent={agent} />,
          To: to ? <Agent agent={to} /> : 'Anyone',
          With: whole?.claims.length ? counted(whole.claims.length, 'claim') : undefined,
        }}
      />
    </Dialog>
  );
}

/** Leaves out what is empty. */
function Facts({ facts }: { facts: Record<string, VNode | string | undefined> }): VNode {
  const known = Object.entries(facts).filter(([, value]) => value);
  return (
    <dl class="facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
