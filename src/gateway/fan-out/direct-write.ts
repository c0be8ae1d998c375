import { writeSync } from 'node:fs';
import type { Writable } from 'node:stream';

/** Node doesn't promise a socket's descriptor, and on Windows there is none. */
export function descriptorOf(socket: Writable): number | undefined {
  const { _handle: handle } = socket as { _handle?: { fd?: number } };
  return handle?.fd !== undefined && handle.fd >= 0 ? handle.fd : undefined;
}

/**
 * Writes past the stream, which would allocate a request and a callback for each of thousands of
 * sockets. Returns how many bytes the kernel took; the rest is the stream's to send.
 */
export function writeDirectly(socket: Writable, descriptor: number, chunk: Uint8Array): number {
  // A destroyed socket's descriptor may be another client's by now, and queued bytes go first.
  if (socket.destroyed || socket.writableLength > 0) return 0;
  try {
    return writeSync(descriptor, chunk);
  } catch {
    // The kernel is full or the peer is gone. The stream finds that out too, and deals with it.
    return 0;
  }
}
