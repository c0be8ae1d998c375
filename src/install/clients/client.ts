// What the core needs to know of a coding client. Each client's adapter is one `CodingClient`: how it
// speaks to a hook, where it is wired, and what may keep its hooks from running.
import type { Worktree } from '../../git/worktree.js';
import type { Adapter, Payload, Phase } from '../../hook/event.js';
import type { JsonPath } from '../init/json-document.js';

/** A value in a JSON file. With `isItem` it is one item of the list at that path. */
export interface Setting {
  file: string;
  path: JsonPath;
  value: unknown;
  isItem?: true;
  /** What the client requires in the object that holds it. */
  beside?: Record<string, unknown>;
}

/** A file's settings, whether JSON or TOML, or one of them. Nothing if there is no such file. */
export type ReadSetting = (file: string, ...path: JsonPath) => unknown;

/** What a crew lets a client do, beside reading and calling the board's tools. */
export interface Allowance {
  mayEdit: boolean;
  /** Simple commands, each of which may be given more words. */
  commands: string[];
  /** The user has let the client run this repository's hooks, in their own checkout. */
  isTrusted: boolean;
  launcher: string[];
  /** What is left of the crew's budget. */
  dollars: number | undefined;
}

/** How a client works one prompt, from standard input, with nobody at the terminal. */
export interface Headless {
  /** The user's own words go after these. None may turn off a sandbox or a permission's check. */
  words(allowance: Allowance): string[];
  /** What its files must say during the run, such as permissions that no flag gives. */
  settings?(allowance: Allowance): Setting[];
  /** Reads a line of its output that is JSON. */
  read?(event: HeadlessEvent): { doing?: string | undefined; dollars?: number | undefined };
  reportsCost?: true;
}

/** The fields that the adapters read, of all the clients' events. */
export interface HeadlessEvent {
  type?: string;
  result?: string;
  total_cost_usd?: number;
  message?: { content?: { text?: string; name?: string; input?: object }[] };
  part?: { text?: string; tool?: string; cost?: number };
  error?: { data?: { message?: string } };
}

export interface CodingClient extends Adapter {
  /** Files and folders that show a repository is used with it. */
  signs: string[];
  programs: string[];
  /** Gives an event the usual form. */
  translate?(payload: Partial<Payload>): Partial<Payload>;

  server: {
    file: string;
    /** For a JSON file: where the entry goes, and whether its `command` is a list of all its words. */
    path?: JsonPath;
    isCommandList?: true;
    flags?: string[];
    /** The other fields of a new entry, and those of an approved one. */
    fields?: object;
    approved?: object;
  };
  hooks: {
    file: string;
    /** One that is meant to stay out of git. */
    localFile?: string;
    /** Handlers in groups under a matcher, each with its own, or a program's source. */
    shape: 'groups' | 'flat' | ((command: string[]) => string);
    /** It reads the main checkout's file in every worktree. */
    isOfMainCheckout?: true;
    /** More fields of a phase's handler. A session's end has too little time by default. */
    fields?: Partial<Record<Phase, object>>;
    /** The fields of the handler that runs `hook --wake` at each stop. */
    waiter?: object;
  };
  /** What lets its model call the tools without asking, beside `server.approved`. */
  approvals?: Setting[];
  headless: Headless;
  /** What the user must still do in the client. */
  advice?: string;
  /** Why its hooks will not run in a worktree, each with its remedy. */
  obstacles?(worktree: Worktree, read: ReadSetting): Promise<Obstacle[]> | Obstacle[];
  /** It was written from the client's documentation, and has never met the client. */
  isUntried?: true;
}

export type Obstacle = [what: string, mend: string];

/** The variables that a client must be told to pass on to a server. */
export const VARIABLES = ['AGENT', 'PROJECT', 'URL', 'TOKEN', 'DATA'].map(
  (name) => `BOARDCAST_${name}`,
);

/** Not BOARDCAST_DATA, where a reference that is passed on unexpanded would name a folder. */
export function environment(reference: (name: string) => string): object {
  const names = VARIABLES.filter((name) => name !== 'BOARDCAST_DATA');
  return Object.fromEntries(names.map((name) => [name, reference(name)]));
}
