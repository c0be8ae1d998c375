import { applyPatch } from '../protocol/blackboard.js';
import type { BoardcastError } from '../protocol/errors.js';
import type { Message } from '../protocol/messages.js';
import type { Blackboard, Signal } from '../protocol/rows.js';
import type { Subscribe } from './subscription.js';

export interface BlackboardOptions {
  project?: string;
  /** With `epoch`: also deliver the signals after this cursor. By default they start now. */
  after?: string;
  epoch?: string;
  /** Each call brings a new object. Lists and rows that didn't change keep their identity. */
  onChange?: (blackboard: Blackboard) => void;
  onSignals?: (signals: Signal[]) => void;
  /** Signals were missed, as when the server restarted. A fresh board follows. */
  onResync?: (reason: string) => void;
  onError?: (error: BoardcastError) => void;
}

export interface BlackboardFollower {
  /** The latest board; undefined until the first arrives. */
  readonly blackboard: Blackboard | undefined;
  close(): void;
}

export function followBlackboard(
  subscribe: Subscribe,
  { project, after, epoch, onChange, onSignals, onResync, onError }: BlackboardOptions,
): BlackboardFollower {
  let held: { version: number; blackboard: Blackboard } | undefined;

  function hold(version: number, blackboard: Blackboard): void {
    held = { version, blackboard };
    onChange?.(blackboard);
  }

  function onMessage({ event, data }: Message): void {
    if (event === 'blackboard.snapshot') hold(data.version, data.blackboard);
    else if (event === 'blackboard.signals' && data.signals.length > 0) onSignals?.(data.signals);
    else if (event === 'stream.resync') onResync?.(data.reason);
    else if (event === 'blackboard.patch') {
      if (held?.version === data.base) hold(data.version, applyPatch(held.blackboard, data));
      else subscription.resume();
    }
  }

  const subscription = subscribe(
    { follow: 'blackboard', frames: 'patch,signals', project, after, epoch },
    { onMessage, onError },
  );
  return {
    get blackboard() {
      return held?.blackboard;
    },
    close: () => subscription.close(),
  };
}
