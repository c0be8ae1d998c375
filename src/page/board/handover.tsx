import type { VNode } from 'preact';
import { reaches } from '../../protocol/names.js';
import type { OpenHandover } from '../../protocol/rows.js';
import { someOf } from '../../protocol/text.js';
import { WHY_DEAD } from '../../protocol/work-report.js';
import { useCell } from '../live/cell.js';
import { myName } from '../live/preferences.js';
import { useProjectClient } from '../live/project-client.js';
import { useList } from '../live/reading.js';
import { heldBy } from '../model/queues.js';
import { counted } from '../model/text.js';
import { confirm } from '../ui/confirm.js';
import { ask, type Close, Dialog, Facts } from '../ui/dialog.js';
import { Failure } from '../ui/form.js';
import { Agent } from '../ui/labels.js';
import { Markdown } from '../ui/markdown.js';
import { tell, warn } from '../ui/notices.js';

export function openHandover(handover: OpenHandover, title: string): void {
  void ask((close) => <HandoverDialog handover={handover} title={title} close={close} />);
}

interface HandoverDialogProps {
  handover: OpenHandover;
  title: string;
  close: Close;
}

function HandoverDialog({ handover: { id, agent, to }, title, close }: HandoverDialogProps): VNode {
  const client = useProjectClient();
  const me = useCell(myName);
  const { board } = useCell(client.feed.state);
  const open = board?.handovers.find((other) => other.id === id);
  const { rows: [whole] = [], error } = useList(
    'handovers/list',
    { handover: id },
    (page) => page.handovers,
    open === undefined,
  );
  const isForMe = to === undefined || (me !== undefined && reaches(to, me));
  const needsForce = !open?.dead && agent !== me;

  const isMine = whole?.state === 'taken' && whole.takenBy === me;
  const held = board?.claims.filter((it) => it.agent === me && whole?.claims.includes(it.id)) ?? [];

  const withdraw = (): Promise<unknown> =>
    client.write('handovers/withdraw', { handover: id, force: needsForce || undefined });
  const askAndWithdraw = (): Promise<void> =>
    confirm({
      title: 'Withdraw this handover?',
      verb: 'Withdraw handover',
      current: () => client.feed.latest.board?.handovers.find((other) => other.id === id),
      gist: () => id,
      text: () => <p>It is the offer of {agent}, who keeps the work and is told.</p>,
      act: withdraw,
    });
  const submit = async (choice: string): Promise<void> => {
    if (choice === 'withdraw') {
      await (needsForce ? askAndWithdraw() : withdraw());
      tell('Withdrew the handover.');
    } else if (choice === 'finish') {
      for (const { id: claim } of held) await client.write('claims/release', { claim });
      tell('Released its claims.');
    } else {
      const { unclaimed } = await client.write('handovers/take', { handover: id, person: true });
      if (unclaimed) warn(`Took over from ${agent}, but others now hold ${someOf(unclaimed)}.`);
      else tell(`Took over from ${agent}. The note stays in your conversation with it.`);
    }
    close();
  };
  const buttons = client.canWrite && (
    <>
      {isMine && held.length > 0 && (
        <button class="button primary" value="finish">
          Finish, and release
        </button>
      )}
      {open && (!needsForce || client.canForce) && (
        <button class="button" value="withdraw">
          Withdraw it
        </button>
      )}
      {open && isForMe && !open.dead && <button class="button primary">Take it over</button>}
    </>
  );
  return (
    <Dialog
      title="Handover"
      warning={!open && whole && !isMine && 'It has been taken or withdrawn in the meantime.'}
      close={close}
      onSubmit={submit}
      buttons={buttons}
    >
      <div class="quoted">{whole ? <Markdown text={whole.note} /> : 'Reading the note…'}</div>
      <Failure error={error} />
      <Facts
        facts={{
          Work: title,
          From: <Agent agent={agent} />,
          To: to ? <Agent agent={to} /> : 'Anyone',
          With: whole?.claims.length ? counted(whole.claims.length, 'claim') : undefined,
          'You hold': held.length > 0 && <code>{someOf(held.flatMap(heldBy), 12)}</code>,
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
