import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import type { Route } from './route.js';

const FILES = [
  { path: '/', name: 'index.html', type: 'text/html' },
  { path: '/page/main.js', name: 'main.js', type: 'text/javascript' },
  { path: '/page/main.css', name: 'main.css', type: 'text/css' },
  { path: '/page/icon.svg', name: 'icon.svg', type: 'image/svg+xml' },
];

/** Nothing inline, nothing from elsewhere, and no way to turn a string into markup. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

const HEADERS = {
  'Content-Security-Policy': POLICY,
  'X-Content-Type-Options': 'nosniff',
  'Referrer-Policy': 'same-origin',
  'Cache-Control': 'no-cache',
};

/** The page's files. They are small and seldom asked for, so none is kept in memory. */
export function pageRoutes(): Route[] {
  return FILES.map(({ path, name, type }) => ({
    method: 'GET',
    path,
    access: 'public',
    async answer({ response }) {
      const body = await readFile(createRequire(import.meta.url).resolve(`#page/${name}`));
      const content = { 'Content-Type': `${type}; charset=utf-8`, 'Content-Length': body.length };
      response.writeHead(200, { ...HEADERS, ...content }).end(body);
    },
  }));
}
