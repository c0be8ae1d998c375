import { invalid } from '../protocol/errors.js';

/** A name as a Host header spells it, without its port. */
export function hostnameOf(text: string): string {
  const url = bareUrl(`http://${text}`);
  if (url) return url.hostname;
  throw invalid('allowHosts', `${JSON.stringify(text)} is not a name such as board.example.com`);
}

/** An origin as a browser spells it. */
export function originOf(text: string): string {
  const url = bareUrl(text);
  if (url && /^https?:$/.test(url.protocol)) return url.origin;
  const example = 'https://board.example.com';
  throw invalid('allowOrigins', `${JSON.stringify(text)} is not an origin such as ${example}`);
}

function bareUrl(text: string): URL | undefined {
  const url = URL.canParse(text) && !text.includes('*') ? new URL(text) : undefined;
  return url?.href === `${url?.origin}/` ? url : undefined;
}
