import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../protocol/errors.js';
import { signIn } from '../live/session.js';
import { sentence } from '../model/text.js';
import { Reason, useSubmission } from '../ui/dialog.js';

export function Splash({ error }: { error: unknown }): VNode {
  return (
    <main class="gate">
      <img src="page/icon.svg" alt="Boardcast" width="40" height="40" />
      <p role="status">{error === undefined ? 'Connecting' : 'Reconnecting'}</p>
      <Reason reason={error === undefined ? undefined : sentence(messageOf(error))} />
    </main>
  );
}

export function SignIn({ onSignedIn }: { onSignedIn: () => void }): VNode {
  const [token, setToken] = useState('');
  const field = useRef<HTMLInputElement>(null);
  const { isBusy, reason, submit } = useSubmission(() => signIn(token.trim()).then(onSignedIn));
  useEffect(() => {
    document.title = 'Sign in · Boardcast';
    field.current?.focus();
  }, []);

  return (
    <main class="gate">
      <img src="page/icon.svg" alt="" width="40" height="40" />
      <h1>Sign in to Boardcast</h1>
      <p>This server asks for a token. Whoever runs it can give you one.</p>
      <form onSubmit={submit} aria-busy={isBusy}>
        <label class="field">
          Token
          <input
            ref={field}
            type="password"
            autocomplete="current-password"
            required
            value={token}
            onInput={(event) => setToken(event.currentTarget.value)}
          />
        </label>
        <Reason reason={reason} />
        <button class="button primary">Sign in</button>
      </form>
    </main>
  );
}
