import { type Command, InvalidArgumentError } from 'commander';
import { invalid } from '../protocol/errors.js';
import type { NatsOptions } from '../server/nats-options.js';
import { durationMs, wholeNumber } from './flags.js';

export interface NatsFlags {
  nats?: string;
  natsBoard?: string;
  natsReplicas?: number;
  natsMaxBytes?: number;
  natsCreds?: string;
  natsCa?: string;
  natsCert?: string;
  natsKey?: string;
  natsTimeout?: number;
  natsServerName?: string;
  natsClockSkew?: number;
}

/** Reads `512MB` as NATS's own configuration does, in powers of 1024. */
function byteCount(text: string): number {
  const [, amount, unit = ''] =
    /^(\d+(?:\.\d+)?) ?(?:([KMGT])I?B)?$/.exec(text.toUpperCase()) ?? [];
  if (amount === undefined) throw new InvalidArgumentError('Give a size, as in 512MB or 2GB.');
  return Math.round(Number(amount) * 1024 ** ['', 'K', 'M', 'G', 'T'].indexOf(unit));
}

/** How NATS is reached, and which board on it is meant. */
export function addNatsFlags(command: Command): Command {
  return command
    .optionsGroup('Several machines:')
    .option('--nats <url>', 'NATS with JetStream; for a cluster, several URLs with commas')
    .option('--nats-board <name>', 'tells boards on one NATS apart (default: boardcast)')
    .option(
      '--nats-replicas <count>',
      'copies of a new board in NATS (default: 3 on a cluster, else 1)',
      wholeNumber(1, 5),
    )
    .option(
      '--nats-max-bytes <size>',
      "the limit of each of a new board's streams, as in 1GB",
      byteCount,
    )
    .option(
      '--nats-creds <file>',
      'a .creds or NKey file; a password goes in $BOARDCAST_NATS_LOGIN',
    )
    .option('--nats-ca <file>', "the authority that NATS's certificate is from")
    .option('--nats-cert <file>', 'a client certificate')
    .option('--nats-key <file>', 'its key')
    .option('--nats-timeout <time>', 'the silence that counts as gone (default: 5s)', durationMs);
}

export function addNatsServerFlags(command: Command): Command {
  return addNatsFlags(command)
    .option('--nats-server-name <name>', 'what the other servers call this one')
    .option(
      '--nats-clock-skew <time>',
      "how far the servers' clocks may differ (default: 1s)",
      durationMs,
    );
}

export function natsOptionsOf(flags: NatsFlags): NatsOptions | undefined {
  if (flags.nats === undefined) {
    if (!Object.keys(flags).some((name) => name.startsWith('nats'))) return undefined;
    throw invalid('--nats', 'the other --nats flags need it');
  }
  return {
    url: flags.nats,
    board: flags.natsBoard,
    replicas: flags.natsReplicas,
    maxBytes: flags.natsMaxBytes,
    login: process.env.BOARDCAST_NATS_LOGIN,
    credentialsFile: flags.natsCreds,
    caFile: flags.natsCa,
    certFile: flags.natsCert,
    keyFile: flags.natsKey,
    timeoutMs: flags.natsTimeout,
    serverName: flags.natsServerName,
    clockSkewMs: flags.natsClockSkew,
  };
}
