/** Lets state be changed for a moment, and puts it back. */
export class Trial {
  #undos: (() => void)[] | undefined;

  get isRunning(): boolean {
    return this.#undos !== undefined;
  }

  /** `work` is synchronous, so nobody else ever sees what it changes. */
  run<Result>(work: () => Result): Result {
    const undos: (() => void)[] = [];
    this.#undos = undos;
    try {
      return work();
    } finally {
      this.#undos = undefined;
      for (const undo of undos.reverse()) undo();
    }
  }

  onEnd(undo: () => void): void {
    this.#undos?.push(undo);
  }
}
