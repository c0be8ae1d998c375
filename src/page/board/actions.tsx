// What a person can do about the things that need them.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { reaches } from '../../protocol/names.js';
import type { Claim, OpenHandover, OpenReview } from '../../protocol/rows.js';
import { someOf } from '../../protocol/text.js';
import { useCell } from '../live/cell.js';
import { myName } from '../live/preferences.js';
import { isRefusal, type ProjectClient, useProjectClient } from '../live/project-client.js';
import { useList } from '../live/reading.js';
import { WHY_DEAD } from '../model/needs.js';
import { agentsOf, heldBy, queuesOf } from '../model/queues.js';
import { counted } from '../model/text.js';
import { confirm } from '../ui/confirm.js';
import { ask, type Close, Dialog, Facts } from '../ui/dialog.js';
import { Reason, TextBox } from '../ui/form.js';
import { Age, Agent, AgentName, TimeLeft } from '../ui/labels.js';
import { Markdown } from '../ui/markdown.js';
import { reasonOf, tell, tellFailure, warn } from '../ui/notices.js';

const MESSAGES_SHOWN = 10;

export function forceRelease(client: ProjectClient, id: string): void {
  // A refusal may tell of the new holder before the stream does.
  let told: Claim | undefined;
  confirm({
    title: 'Force a release?',
    verb: 'Force release',
    current() {
      const { claims = [], queue = [] } = client.feed.latest.board ?? {};
      const live = claims.find((other) => other.id === id);
      const claim = live && told && told.fence > live.fence ? told : live;
      return claim && { claim, waiters: queuesOf([claim], queue).byClaim.get(id)?.waiters };
    },
    gist: ({ claim }) => claim.agent,
    text: ({ claim, waiters }) => (
      <>
        <p>The holder may still be at work. The release goes on the record under your name.</p>
        {claim.ticket && <p>If an agent is doing its ticket, that returns to To do.</p>}
        <Facts
          facts={{
            Holder: <Agent agent={claim.agent} />,
            Holds: <code>{someOf(heldBy(claim), 12)}</code>,
            For: claim.intent,
            'Time left': <TimeLeft untilMs={claim.expiresAtMs} />,
            Waiting: someOf(agentsOf(waiters), 12),
          }}
        />
      </>
    ),
    async act({ claim: { agent } }) {
      try {
        await client.write('claims/release', { claim: id, force: true, ifHolder: agent });
      } catch (error) {
        if (isRefusal(error, 'version_conflict')) told = error.details?.claim as Claim;
        throw error;
      }
      tell(`Released the claim of ${agent}.`);
    },
  }).catch((error: unknown) => tellFailure('Nothing was released.', error));
}

export function openReview(review: OpenReview): void {
  void ask((close) => <ReviewDialog review={review} close={close} />);
}

export function openHandover(handover: OpenHandover, title: string): void {
  void ask((close) => <HandoverDialog handover={handover} title={title} close={close} />);
}

export function openMessage(agent: string): void {
  void ask((close) => <MessageDialog agent={agent} close={close} />);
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

interface HandoverDialogProps {
  handover: OpenHandover;
  title: string;
  close: Close;
}

function HandoverDialog({ handover: { id, agent, to }, title, close }: HandoverDialogProps): VNode {
  const client = useProjectClient();
  const me = useCell(myName);
  const open = useCell(client.feed.state).board?.handovers.find((other) => other.id === id);
  const { rows: [whole] = [], error } = useList(
    'handovers/list',
    { handover: id },
    (page) => page.handovers,
  );
  const isForMe = to === undefined || (me !== undefined && reaches(to, me));
  const needsForce = !open?.dead && agent !== me;

  const submit = async (choice: string): Promise<void> => {
    if (choice === 'withdraw') {
      await client.write('handovers/withdraw', { handover: id, force: needsForce || undefined });
      tell('Withdrew the handover.');
    } else {
      const { unclaimed } = await client.write('handovers/take', { handover: id, person: true });
      if (unclaimed) warn(`Took over from ${agent}, but others now hold ${someOf(unclaimed)}.`);
      else tell(`Took over from ${agent}.`);
    }
    close();
  };
  const buttons = open && client.canWrite && (
    <>
      {(!needsForce || client.canForce) && (
        <button class="button" value="withdraw">
          Withdraw it
        </button>
      )}
      {isForMe && !open.dead && <button class="button primary">Take it over</button>}
    </>
  );
  return (
    <Dialog
      title="Handover"
      warning={!open && 'It has been taken or withdrawn in the meantime.'}
      close={close}
      onSubmit={submit}
      buttons={buttons}
    >
      <div class="quoted">{whole ? <Markdown text={whole.note} /> : 'Reading the note…'}</div>
      <Reason reason={error !== undefined && reasonOf(error)} />
      <Facts
        facts={{
          Work: title,
          From: <Agent agent={agent} />,
          To: to ? <Agent agent={to} /> : 'Anyone',
          With: whole?.claims.length ? counted(whole.claims.length, 'claim') : undefined,
        }}
      />
      {open?.dead ? (
        <p>{WHY_DEAD[open.dead]}, so there is nothing to take over.</p>
      ) : (
        !isForMe && <p>Only {to} can take it over.</p>
      )}
    </Dialog>
  );
}

function MessageDialog({ agent, close }: { agent: string; close: Close }): VNode {
  const client = useProjectClient();
  const me = useCell(myName) ?? '';
  const [text, setText] = useState('');
  const earlier = useCell(client.feed.state).signals.filter(({ kind, agent: from, to = [] }) => {
    const other = from === me ? agent : from === agent ? me : undefined;
    return kind.startsWith('message.') && other && to.some((name) => reaches(name, other));
  });
  const send = async (): Promise<void> => {
    await client.write('messages/send', { to: [agent], text });
    tell(`Sent to ${agent}.`);
    close();
  };
  return (
    <Dialog
      title={`Message to ${agent}`}
      isUnsaved={text.trim() !== ''}
      close={close}
      onSubmit={send}
      pinned={<TextBox isBare label="Your message" rows={3} value={text} onChange={setText} />}
      buttons={
        <button class="button primary sends" disabled={!text.trim()}>
          Send
        </button>
      }
    >
      <p class="hint">It waits in the agent’s inbox. A reply shows here and in Signals.</p>
      {earlier
        .slice(-MESSAGES_SHOWN)
        .reverse()
        .map(({ cursor, agent: from = '', note, summary, tsMs }) => (
          <div key={cursor} class="comment">
            <p>
              <AgentName agent={from} /> <Age sinceMs={tsMs} />
            </p>
            <Markdown text={note ?? summary} />
          </div>
        ))}
    </Dialog>
  );
}
