import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { signIn } from '../live/session.js';
import { Dialog } from '../ui/dialog.js';
import { Reason, useSubmission } from '../ui/form.js';
import { outageWords } from './health.js';

export function Splash({ error }: { error: unknown }): VNode {
  return (
    <main class="gate">
      <img src="page/icon.svg" alt="Boardcast" width="40" height="40" />
      <p role="status">{error === undefined ? 'Connecting' : 'Reconnecting'}</p>
      <Reason reason={error !== undefined && outageWords(error)} />
    </main>
  );
}

interface SignInProps {
  /** Why the last token no longer counts. */
  ending: string | undefined;
  onSignedIn: () => Promise<void>;
}

export function SignIn({ ending, onSignedIn }: SignInProps): VNode {
  const [token, setToken] = useState('');
  const { reason, handlers } = useSubmission(() => signIn(token.trim()).then(onSignedIn));
  useEffect(() => {
    document.title = 'Sign in · Boardcast';
    document.querySelector('input')?.focus();
  }, []);

  return (
    <main class="gate">
      <img src="page/icon.svg" alt="" width="40" height="40" />
      <h1>Sign in to Boardcast</h1>
      <p>This server asks for a token. Whoever runs it can give you one.</p>
      <form {...handlers}>
        <TokenField token={token} onChange={setToken} />
        <Reason reason={reason ?? ending} />
        <button class="button primary">Sign in</button>
      </form>
    </main>
  );
}

/** Lies over a form that holds unsaved text, which the sign-in page would take away. */
export function SignInAgain({ ending, onSignedIn }: SignInProps): VNode | null {
  const [token, setToken] = useState('');
  const [isOpen, setIsOpen] = useState(true);
  if (!isOpen) return null;
  return (
    <Dialog
      title="Sign in again"
      close={() => setIsOpen(false)}
      onSubmit={() => signIn(token.trim()).then(onSignedIn)}
      buttons={<button class="button primary">Sign in</button>}
    >
      <p>{ending} What you wrote is still here.</p>
      <TokenField token={token} onChange={setToken} />
    </Dialog>
  );
}

function TokenField({
  token,
  onChange,
}: {
  token: string;
  onChange: (token: string) => void;
}): VNode {
  return (
    <label class="field">
      Token
      <input
        type="password"
        autocomplete="current-password"
        required
        value={token}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
    </label>
  );
}
