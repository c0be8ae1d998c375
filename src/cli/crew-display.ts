// What a crew shows: lines that stay, and under them, in a terminal, lines that are kept up to date.
import { clockTime, span } from '../common/wording.js';
import type { Crew } from '../crew/crew.js';
import type { Job, Phase } from '../crew/job.js';
import { needsPerson } from '../domain/landings/landing.js';
import { clip, oneLine } from '../protocol/text.js';
import { table } from './table.js';

const REDRAW_MS = 250;
/** Without wrapping each line is one row, however wide its characters. */
const [NO_WRAP, WRAP, ERASE_BELOW] = ['\x1b[?7l', '\x1b[?7h', '\x1b[J'];

const PHASES: Record<Phase, string> = {
  preparing: 'setting up',
  working: 'working',
  finishing: 'finishing',
  landing: 'in the queue',
  resting: 'backing off',
  ready: 'next',
};

export class Display {
  readonly #out: NodeJS.WriteStream;
  #live: (() => string[]) | undefined;
  #timer: NodeJS.Timeout | undefined;
  #rows = 0;

  constructor(out: NodeJS.WriteStream) {
    this.#out = out;
  }

  say(line: string): void {
    this.#draw(`${clockTime(Date.now())}  ${oneLine(line)}\n`);
  }

  follow(crew: Crew): void {
    if (!this.#out.isTTY) return;
    this.#live = () => liveLines(crew);
    this.#timer = setInterval(() => this.#draw(''), REDRAW_MS).unref();
  }

  close(): void {
    clearInterval(this.#timer);
    this.#live = undefined;
    this.#draw('');
  }

  #draw(staying: string): void {
    const { rows, columns } = this.#out;
    // The cursor can't go back above the top of the screen.
    const lines = this.#live?.().slice(-Math.max(1, (rows || 24) - 2)) ?? [];
    const erase = this.#rows > 0 ? `\x1b[${this.#rows}A\r${ERASE_BELOW}` : '';
    const live = lines.map((line) => `${clip(line, columns || 80)}\n`).join('');
    this.#rows = lines.length;
    this.#out.write(erase + staying + (live && NO_WRAP + live + WRAP));
  }
}

function liveLines({
  jobs,
  queue,
  tickets,
  health: { pause },
  runner: { dollars },
}: Crew): string[] {
  const since = (ms: number): string => span(Math.round(Math.abs(Date.now() - ms) / 1_000));
  const shown = [...jobs].filter(({ phase }) => phase !== 'landing');
  const agents = table<Job>(shown, {
    ticket: ({ label }) => label,
    state: ({ phase, isAsking }) => (isAsking ? 'asks' : PHASES[phase]),
    for: ({ sinceMs }) => since(sinceMs),
    doing: ({ doing, title }) => doing || title,
  });
  const checking = queue.filter(({ state }) => state === 'checking').length;
  const obstacle = queue.find(needsPerson)?.reason;
  const queued = `${checking} being checked, ${queue.length - checking} waiting`;
  const done = [...tickets.values()].filter(({ status }) => status === 'done').length;
  return [
    '',
    ...agents,
    ...(pause ? [oneLine(`Paused for ${since(pause.untilMs)} more: ${pause.reason}`)] : []),
    oneLine(`Queue: ${queue.length > 0 ? queued : 'empty'}${obstacle ? `; ${obstacle}` : ''}`),
    `${done} of ${tickets.size} done${dollars > 0 ? `, $${dollars.toFixed(2)} spent` : ''}`,
  ];
}
