import type { VNode } from 'preact';
import { DEFAULT_PORT } from '../../protocol/routes.js';
import { shellWord } from '../../protocol/text.js';
import { useCell } from '../live/cell.js';
import { useProjectClient } from '../live/project-client.js';
import { follow, linkTo, SERVER_URL } from '../live/route.js';
import { knownProjects } from '../shell/project-picker.js';
import { Icon } from '../ui/icon.js';
import { tell } from '../ui/notices.js';

const STEPS = [
  { purpose: 'Replay a git repository’s history as a fleet at work', words: 'demo' },
  { purpose: 'Say what you are working on', words: 'peers announce "Rename the store" src/store' },
  { purpose: 'Hold paths, so that others are refused them', words: 'claims acquire --paths src' },
  { purpose: 'Put work on the board', words: 'tickets create "Split the parser"' },
];

/** It finds a clone's command as well as an installed one, and never fetches a package. */
const COMMAND = 'npx --no-install boardcast';

const PROJECTS_OFFERED = 8;

export function Welcome(): VNode {
  const { project } = useProjectClient();
  const others = useCell(knownProjects).filter((other) => other !== project);
  const isUsualUrl = ['127.0.0.1', 'localhost'].some(
    (host) => SERVER_URL === `http://${host}:${DEFAULT_PORT}`,
  );
  const flags = `--project ${shellWord(project)}${isUsualUrl ? '' : ` --url ${shellWord(SERVER_URL)}`}`;
  return (
    <section class="panel welcome" aria-label="Getting started">
      <h2>This board is empty</h2>
      <p>
        Run any of these where you ran <code>npm start</code>, or wherever Boardcast is installed,
        and watch it appear here.
      </p>
      <ul>
        {STEPS.map(({ purpose, words }) => (
          <li key={words}>
            {purpose}
            <Command text={`${COMMAND} ${words} ${flags}`} />
          </li>
        ))}
      </ul>
      {others.length > 0 && (
        <p class="other-projects">
          Or open another project:
          {others.slice(0, PROJECTS_OFFERED).map((other) => (
            <a
              key={other}
              class="button"
              href={linkTo({ project: other })}
              onClick={follow({ project: other })}
            >
              {other}
            </a>
          ))}
        </p>
      )}
    </section>
  );
}

function Command({ text }: { text: string }): VNode {
  // A page served over plain HTTP has no clipboard. There a click selects the command.
  const canCopy = isSecureContext;
  const copy = (): void =>
    void navigator.clipboard.writeText(text).then(
      () => tell('Copied the command.'),
      () => tell('The browser won’t copy it. Click the command to select it.'),
    );
  return (
    <div class="command">
      <code>{text}</code>
      {canCopy && (
        <button class="icon-button" aria-label={`Copy: ${text}`} onClick={copy}>
          <Icon name="copy" />
        </button>
      )}
    </div>
  );
}
