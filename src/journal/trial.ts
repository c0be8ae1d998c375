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

  /** Within a trial. If `work` throws, what it changed is put back at once. */
  attempt(work: () => void): void {
    const undos = this.#undos ?? [];
    const start = undos.length;
    try {
      work();
    } catch (error) {
      this.#undos = undefined;
      for (const undo of undos.splice(start).reverse()) undo();
      this.#undos = undos;
      throw error;
    }
  }

  onEnd(undo: () => void): void {
    this.#undos?.push(undo);
  }
}
