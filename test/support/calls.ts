import { expect } from 'vitest';

/** The error of a call that must be refused. */
export function refusalOf(call) {
  return call.then(
    (answer) => expect.fail(`the call was answered: ${JSON.stringify(answer)}`),
    (error) => error,
  );
}

/** A call that may take a while. `outcome` is its answer or its error, once there is one. */
export function pending(call) {
  const ended = call.catch((error) => error).then((outcome) => (watched.outcome = outcome));
  const watched = { outcome: undefined, ended };
  return watched;
}

export function upTo(last, first = 1) {
  return Array.from({ length: last - first + 1 }, (_, at) => first + at);
}
