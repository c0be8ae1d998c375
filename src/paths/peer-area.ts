import type { Peer } from '../protocol/rows.js';
import type { Area } from './area.js';

export function areaOfPeer(peer: Peer): Area {
  return { paths: peer.announcements.flatMap(({ paths }) => paths), files: [] };
}
