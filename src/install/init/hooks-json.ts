// Boardcast's handlers in a client's file of hooks, among whatever else the user has there.
import { shellWord } from '../../protocol/text.js';
import type { Phase } from '../../hook/event.js';
import { claude } from '../clients/claude.js';
import type { CodingClient } from '../clients/client.js';
import { presenceTest } from './hook-managers.js';
import { editJson, JsonDocument, type JsonPath } from './json-document.js';
import type { Wiring } from './changes.js';

const OWN_COMMAND = /^(?:.* \|\| exit 0; exec )?(boardcast|.*boardcast\.cjs'?) hook( .*)?$/;
const WAKE = ' --wake';
const FIRST_RELEASES_MATCHER = '^(Edit|MultiEdit|Write|NotebookEdit|mcp__boardcast__.*)$';

interface Handler {
  path: JsonPath;
  /** The item of the event's list, which has the matcher. It is the handler itself, or its group. */
  item: JsonPath;
  launcher: string;
  flags: string;
  isAlone: boolean;
}

/** The words after the launcher. In Claude Code's file no client is named, since several read it. */
export function hookWords({ name, hooks }: CodingClient): string[] {
  return hooks === claude.hooks ? ['hook'] : ['hook', '--client', name];
}

export function hooksJson(client: CodingClient, file: string): Wiring {
  const isFlat = client.hooks.shape === 'flat';
  const events = Object.keys(client.events);
  const handlersIn = (document: JsonDocument): Handler[] =>
    events.flatMap((event) => ownHandlers(document, event, isFlat));
  const usualFlags = hookWords(client).join(' ').slice('hook'.length);

  return {
    file,
    add: (text, launcher) =>
      editJson(text, (document) => {
        const words = launcher.map(shellWord);
        // The file is committed, and some clients deny every tool when a hook's command is missing.
        const start = `${presenceTest(words)} || exit 0; exec ${words.join(' ')} hook`;
        const present = handlersIn(document);
        for (const { path, flags } of present) document.set([...path, 'command'], start + flags);
        // A new handler gets the flags that the user gave to the others.
        const command = start + (present[0]?.flags.replace(WAKE, '') ?? usualFlags);
        if (isFlat && document.get(['version']) === undefined) document.set(['version'], 1);

        for (const [event, phase] of Object.entries(client.events)) {
          const append = (item: object): void =>
            document.set(['hooks', event, document.listAt(['hooks', event]).length], item);
          const all = ownHandlers(document, event, isFlat);
          const own = all.filter(({ flags }) => !flags.includes(WAKE));
          const tools = toolsOf(client, phase);
          const matchers = own.map(({ item, isAlone }) => {
            const path = [...item, 'matcher'];
            const isOld = isAlone && document.get(path) === FIRST_RELEASES_MATCHER;
            if (isOld) document.set(path, matcherOf(tools));
            return document.get(path);
          });
          const fields = client.hooks.fields?.[phase] ?? {};
          for (const { path } of own) {
            for (const [name, value] of Object.entries(fields)) {
              if (document.get([...path, name]) === undefined) document.set([...path, name], value);
            }
          }
          const missing = tools.filter((tool) => !matchers.some((each) => matches(each, tool)));
          if (own.length === 0 || missing.length > 0) {
            const matcher = matcherOf(missing);
            append(
              isFlat
                ? { command, matcher, ...fields }
                : { matcher, hooks: [{ type: 'command', command, ...fields }] },
            );
          }
          const { waiter } = client.hooks;
          if (phase === 'stop' && waiter && all.length === own.length) {
            append({ hooks: [{ type: 'command', command: command + WAKE, ...waiter }] });
          }
        }
      }),
    remove: (text) =>
      editJson(text, (document) => {
        const present = handlersIn(document).reverse();
        for (const { path, item, isAlone } of present) document.remove(isAlone ? item : path);
        const isLeftBare = Object.keys(document.get([]) as object).join() === 'version';
        if (present.length > 0 && isLeftBare) document.remove(['version']);
      }),
    launcherIn(text) {
      const [first] = handlersIn(new JsonDocument(text));
      return first?.launcher.match(/'[^']*'|\S+/g)?.map((word) => word.replaceAll("'", ''));
    },
  };
}

/** The other events have no matcher: a start fires after a compaction too, and news follows any tool. */
function toolsOf({ tools: { edit, shell, board } }: CodingClient, phase: Phase): string[] {
  return phase === 'before-tool' ? [...edit, ...shell, ...(board ? [`${board}.*`] : [])] : [];
}

function matcherOf(tools: string[]): string | undefined {
  return tools.length > 0 ? `^(${tools.join('|')})$` : undefined;
}

function matches(matcher: unknown, tool: string): boolean {
  return typeof matcher !== 'string' || matcher === '*' || new RegExp(matcher).test(tool);
}

function ownHandlers(document: JsonDocument, event: string, isFlat: boolean): Handler[] {
  return document.listAt(['hooks', event]).flatMap((_, place) => {
    const item = ['hooks', event, place];
    const inGroup = document
      .listAt([...item, 'hooks'])
      .map((_, index) => [...item, 'hooks', index]);
    const paths = isFlat ? [item] : inGroup;
    return paths.flatMap((path) => {
      const command = String(document.get([...path, 'command']));
      const [, launcher, flags = ''] = OWN_COMMAND.exec(command) ?? [];
      return launcher ? [{ path, item, launcher, flags, isAlone: paths.length === 1 }] : [];
    });
  });
}
