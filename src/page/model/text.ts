export function counted(count: number, noun: string): string {
  return `${figure(count)} ${noun}${count === 1 ? '' : 's'}`;
}

const WHOLE = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const SMALL = new Intl.NumberFormat('en', { maximumFractionDigits: 2 });
const MIDDLING = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });

export function figure(value: number): string {
  return (value < 1 ? SMALL : value < 100 ? MIDDLING : WHOLE).format(value);
}

/** Such as `9m 05s`, in its two largest units. */
export function timeLeft(leftMs: number): string {
  const seconds = Math.ceil(leftMs / 1_000);
  if (seconds <= 0) return 'ending';
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes === 0) return `${seconds}s`;
  if (hours === 0) return `${minutes}m ${twoDigits(seconds % 60)}s`;
  if (hours < 24) return `${hours}h ${twoDigits(minutes % 60)}m`;
  return `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

const TIME_OF_DAY = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });

export function moment(tsMs: number): string {
  return MOMENT.format(tsMs);
}

export function timeOfDay(tsMs: number): string {
  return TIME_OF_DAY.format(tsMs);
}

export function age(ageMs: number): string {
  const minutes = Math.floor(ageMs / 60_000);
  if (minutes < 1) return 'now';
  if (minutes < 60) return `${minutes}m`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / 1_440)}d`;
}

/** The server words a refusal to follow a colon. */
export function sentence(text: string): string {
  const capital = /^\w+:/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1);
  return /[.!?]$/.test(capital) ? capital : `${capital}.`;
}

export const NAME_ORDER = new Intl.Collator('en', { numeric: true });

/** For values that are plain JSON. */
export function differ(left: unknown, right: unknown): boolean {
  return JSON.stringify(left) !== JSON.stringify(right);
}

function twoDigits(value: number): string {
  return String(value).padStart(2, '0');
}

/** Passes texts that together hold every word of the query, in any letter case. */
export function searchFor(query: string): (...texts: (string | undefined)[]) => boolean {
  const words = wordsOf(query);
  if (words.length === 0) return () => true;
  return (...texts) => {
    const whole = folded(texts.join('\n'));
    return words.every((word) => whole.includes(word));
  };
}

export function wordsOf(query: string): string[] {
  return folded(query).split(/\s+/).filter(Boolean);
}

export function folded(text: string): string {
  return text.normalize().toLowerCase();
}
