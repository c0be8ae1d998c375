import type { Claim } from '../../protocol/rows.js';
import { someOf } from '../../protocol/text.js';
import { isRefusal, type ProjectClient } from '../live/project-client.js';
import { agentsOf, heldBy, queuesOf } from '../model/queues.js';
import { confirm } from '../ui/confirm.js';
import { Facts } from '../ui/dialog.js';
import { Agent, TimeLeft } from '../ui/labels.js';
import { tell, tellFailure } from '../ui/notices.js';

export function forceRelease(client: ProjectClient, id: string): void {
  // A refusal may tell of the new holder before the stream does.
  let told: Claim | undefined;
  confirm({
    title: 'Force a release?',
    verb: 'Force release',
    current() {
      const { claims = [], queue = [] } = client.feed.latest.board ?? {};
      const live = claims.find((other) => other.id === id);
      const claim = live && told && told.fence > live.fence ? told : live;
      return claim && { claim, waiters: queuesOf([claim], queue).byClaim.get(id)?.waiters };
    },
    gist: ({ claim }) => claim.agent,
    text: ({ claim, waiters }) => (
      <>
        <p>The holder may still be at work. The release goes on the record under your name.</p>
        {claim.ticket && <p>If an agent is doing its ticket, that returns to To do.</p>}
        <Facts
          facts={{
            Holder: <Agent agent={claim.agent} />,
            Holds: <code>{someOf(heldBy(claim), 12)}</code>,
            For: claim.intent,
            'Time left': <TimeLeft untilMs={claim.expiresAtMs} />,
            Waiting: someOf(agentsOf(waiters), 12),
          }}
        />
      </>
    ),
    async act({ claim: { agent } }) {
      try {
        await client.write('claims/release', { claim: id, force: true, ifHolder: agent });
      } catch (error) {
        if (isRefusal(error, 'version_conflict')) told = error.details?.claim as Claim;
        throw error;
      }
      tell(`Released the claim of ${agent}.`);
    },
  }).catch((error: unknown) => tellFailure('Nothing was released.', error));
}
