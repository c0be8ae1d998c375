import { WHOLE_SERVER } from '../protocol/projects.js';

/** What one board is called in NATS. Every subject begins with the board's name. */
export class Names {
  readonly journalStream: string;
  readonly checkpointStream: string;
  readonly presence: string;
  readonly turns: string;
  readonly #board: string;

  constructor(board: string) {
    this.#board = board;
    this.journalStream = `${board}_journal`;
    this.checkpointStream = `${board}_checkpoints`;
    this.presence = `${board}.presence`;
    this.turns = `${board}.turns`;
  }

  journal(topic: string): string {
    return `${this.#board}.journal.${topic}`;
  }

  topicOf(journalSubject: string): string {
    return journalSubject.slice(this.journal('').length);
  }

  checkpoint(...parts: string[]): string {
    return [this.#board, 'checkpoint', ...parts].join('.');
  }
}

/** The topic of the empty messages by which a server finds the stream's head. */
export const MARKS = 'mark';

/** A subject can't hold dots, spaces or wildcards. */
export function topicOfProject(project: string): string {
  if (project === WHOLE_SERVER) return 'board';
  const escape = (text: string): string => Buffer.from(text).toString('hex').replace(/../g, '%$&');
  return `project.${project.replace(/[^\w-]+/g, escape)}`;
}
