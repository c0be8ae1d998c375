// A child that stands in for a neighbour in a test.
import type { Actor, ActorContext, Child, Definition, Ref } from './actor.js';

type Name<Defined extends Definition> = keyof Defined['methods'] & string;

export type Received<Defined extends Definition, Method extends Name<Defined> = Name<Defined>> = {
  [Each in Method]: { method: Each; values: Parameters<Ref<Defined>[Each]>; key?: string };
}[Method];

/** Records what it gets. `answers` has its handlers, and a test may change them as it goes. */
export function probe<Defined extends Definition>(
  actor: Defined,
  answers: Partial<Actor<Defined>> = {},
  rules: Pick<Child, 'keyed' | 'serial'> = {},
): Probe<Defined> {
  const received: Received<Defined>[] = [];
  const returned = new WeakSet<object>();
  const waiting: (() => void)[] = [];
  const create = ({ key }: ActorContext): Actor<Defined> => {
    const handlers = Object.entries(actor.methods).map(([method, { kind }]) => [
      method,
      (...values: unknown[]): unknown => {
        received.push({ method, values, ...(rules.keyed ? { key } : {}) } as Received<Defined>);
        for (const wake of waiting.splice(0)) wake();
        const answer = Reflect.get(answers, method) as ((...all: unknown[]) => unknown) | undefined;
        if (answer || kind === 'tell') return answer?.apply(answers, values);
        throw new TypeError(`the probe of the ${actor.name} was given no answer to ${method}`);
      },
    ]);
    return Object.fromEntries(handlers) as Actor<Defined>;
  };
  const next = async <Method extends Name<Defined>>(
    method: Method,
  ): Promise<Received<Defined, Method>> => {
    for (;;) {
      const found = received.find((it) => it.method === method && !returned.has(it));
      if (found && returned.add(found)) return found as Received<Defined, Method>;
      await new Promise<void>((resolve) => waiting.push(resolve));
    }
  };
  return { actor, create, ...rules, answers, received, next };
}

export interface Probe<Defined extends Definition> extends Child<Defined> {
  answers: Partial<Actor<Defined>>;
  /** Every message, oldest first. A simulation empties it before each seed. */
  received: Received<Defined>[];
  /** Resolves with the next message of this method that it has not resolved with before. */
  next<Method extends Name<Defined>>(method: Method): Promise<Received<Defined, Method>>;
}
