import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { LiveConnection } from '../../client/index.js';
import type { RuntimeSample } from '../../protocol/runtime.js';
import { useProjectClient } from '../live/project-client.js';
import { SERVER_URL } from '../live/route.js';
import { counted, figure } from '../model/text.js';
import { Reason } from '../ui/form.js';
import { reasonOf } from '../ui/notices.js';
import { Panel } from '../ui/panel.js';
import { Plot, type Point, Sparkline, WINDOW_MS } from './plot.js';

type ActorName = keyof RuntimeSample['actors'];

const DUTIES: Record<ActorName, string> = {
  gateway: 'Holds every connection',
  board: 'Keeps peers and intents',
  journal: 'Writes the store',
  monitor: 'Makes the signals',
  builder: 'Encodes the frames',
};

/** Past either of these, an actor is what the others are waiting for. */
const BUSY = { mailboxDepth: 100, loopDelayMs: 50 };

const FOR_ALL = 'This view shows the whole server, and your token is only for some projects.';

/** The server samples only while this is visible. */
export function RuntimeView({ connection }: { connection: LiveConnection }): VNode {
  const { project } = useProjectClient();
  const [samples, setSamples] = useState<RuntimeSample[]>([]);
  const [reason, setReason] = useState<string>();
  useEffect(() => {
    setReason(undefined);
    const subscription = connection.subscribe(
      { follow: 'runtime', project },
      {
        onMessage({ event, data }) {
          if (event !== 'runtime.sample') return;
          const isShown = ({ tsMs }: RuntimeSample): boolean =>
            tsMs < data.tsMs && tsMs >= data.tsMs - WINDOW_MS;
          setSamples((earlier) => [...earlier.filter(isShown), data]);
        },
        onError: (error) => setReason(error.code === 'forbidden' ? FOR_ALL : reasonOf(error)),
      },
    );
    return () => subscription.close();
  }, [connection, project]);

  if (reason !== undefined)
    return (
      <main class="gate">
        <Reason reason={reason} />
      </main>
    );

  const last = samples.at(-1);
  const series = (read: (sample: RuntimeSample) => number): Point[] =>
    samples.map((sample) => ({ tsMs: sample.tsMs, value: read(sample) }));
  const hint = (
    <p class="hint">
      The whole server, once a second. Run <code>boardcast load --url {SERVER_URL}</code> to see it
      work.
    </p>
  );
  return (
    <main class="runtime">
      <Panel title="Actors" class="actors" tools={hint}>
        <ul>
          {(Object.keys(DUTIES) as ActorName[]).map((name) => (
            <ActorCard
              key={name}
              name={name}
              load={last?.actors[name]}
              delays={series(({ actors }) => actors[name].loopDelayMs)}
            />
          ))}
        </ul>
      </Panel>
      <div class="plots">
        <Plot
          title="Generations"
          unit="/s"
          tone="accent"
          note="Changes in the board, the journal and the monitor"
          points={series((sample) => sample.generationsPerSecond)}
        />
        <Plot
          title="Connections"
          tone="good"
          note={last && `With ${counted(last.subscriptions, 'subscription')}`}
          points={series((sample) => sample.connections)}
        />
        <Plot
          title="Fan-out time"
          unit="ms"
          tone="violet"
          note={
            last &&
            `To write one pass to every socket; passes run at ${figure(last.passesPerSecond)}/s`
          }
          points={series((sample) => sample.fanOutMs)}
        />
        <Plot
          title="Lagging clients"
          tone="warn"
          note="Subscriptions that are catching up"
          points={series((sample) => sample.lagging)}
        />
      </div>
    </main>
  );
}

interface ActorCardProps {
  name: ActorName;
  load: RuntimeSample['actors'][ActorName] | undefined;
  delays: Point[];
}

function ActorCard({ name, load, delays }: ActorCardProps): VNode {
  const isBusy =
    load && (load.mailboxDepth > BUSY.mailboxDepth || load.loopDelayMs > BUSY.loopDelayMs);
  return (
    <li class={isBusy ? 'panel actor warn' : 'panel actor accent'}>
      <h3>
        {name}
        {isBusy && <span class="tag warn">busy</span>}
      </h3>
      <p class="hint">{DUTIES[name]}</p>
      <dl>
        <div>
          <dt>Mailbox</dt>
          <dd>{load ? figure(load.mailboxDepth) : '–'}</dd>
        </div>
        <div>
          <dt>Loop delay</dt>
          <dd>
            {load ? figure(load.loopDelayMs) : '–'} <small>ms</small>
          </dd>
        </div>
      </dl>
      <Sparkline points={delays} top={BUSY.loopDelayMs} />
    </li>
  );
}
