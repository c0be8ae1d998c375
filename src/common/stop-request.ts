// How a thread asks whoever started its server to stop it. A data folder has only one server.
import { BroadcastChannel } from 'node:worker_threads';
import type { Cancel } from '../runtime/index.js';

export function requestStop(folder: string): void {
  const channel = channelOf(folder);
  channel.postMessage('stop');
  channel.close();
}

export function onStopRequest(folder: string, stop: () => void): Cancel {
  const channel = channelOf(folder);
  channel.onmessage = stop;
  channel.unref();
  return () => channel.close();
}

function channelOf(folder: string): BroadcastChannel {
  return new BroadcastChannel(`boardcast stop ${folder}`);
}
