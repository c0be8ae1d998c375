/** Whether `work` ends, well or badly, in time. It goes by real time, as whoever stops a server does. */
export function endsWithin(patienceMs: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve(false), Math.max(0, patienceMs));
    const finish = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    work.then(finish, finish);
  });
}

/** Counts the pieces of work that have begun and not ended. */
export class InFlight {
  #count = 0;
  #onNone: (() => void) | undefined;

  begin(): void {
    this.#count += 1;
  }

  end(): void {
    if (--this.#count === 0) this.#onNone?.();
  }

  async none(): Promise<void> {
    if (this.#count > 0) await new Promise<void>((resolve) => (this.#onNone = resolve));
  }
}
