import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { invalid } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { Cancelled } from '../live/project-client.js';
import { myName } from '../live/preferences.js';
import type { Session } from '../live/session.js';
import { ask, type Close, Dialog } from '../ui/dialog.js';

export async function requireName(session: Session): Promise<string> {
  const name = myName.value ?? (await askName(session));
  if (name === undefined) throw new Cancelled();
  return name;
}

export function askName(session: Session): Promise<string | undefined> {
  return ask<string>((close) => <NameDialog session={session} close={close} />);
}

function NameDialog({ session, close }: { session: Session; close: Close<string> }): VNode {
  const [name, setName] = useState(myName.value ?? session.agents?.[0]?.replace(/\*$/, '') ?? '');
  const save = async (): Promise<void> => {
    const chosen = name.trim();
    if (!/^[^@]+(@.+)?$/.test(chosen)) throw invalid('Name', 'must be like ada or ada@laptop');
    myName.set(chosen);
    close(chosen);
  };
  return (
    <Dialog
      title="Who are you?"
      close={close}
      onSubmit={save}
      buttons={<button class="button primary">Save name</button>}
    >
      <p>Agents see this name beside what you do. This browser remembers it.</p>
      <label class="field">
        Your name
        <input
          required
          autocapitalize="off"
          maxLength={LIMITS.nameBytes}
          placeholder="ada"
          value={name}
          onInput={(event) => setName(event.currentTarget.value)}
        />
      </label>
      {session.agents && <p class="hint">Your token may act as: {session.agents.join(', ')}</p>}
    </Dialog>
  );
}
