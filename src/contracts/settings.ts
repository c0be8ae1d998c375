export interface Settings {
  /** 0 picks a free port. */
  port: number;
  host: string;
  /** Other names that it is reached by, as through a proxy. */
  allowHosts: string[];
  /** Other sites whose pages may call it. */
  allowOrigins: string[];
  /** The folder that holds the store. */
  data: string;
  /** How often followed projects are read for what time alone changes. */
  refreshMs: number;
  /** How long a peer must be quiet to be shown as idle. */
  idleMs: number;
  /** How long events are kept, at least. */
  retainMs: number;
  /** How long a stream may be silent before it gets a heartbeat. */
  heartbeatMs: number;
  /** How many threads help the gateway to write to a crowd of sockets. */
  writers: number;
  /** How much memory the stored state may take. The other kinds of state get shares of as much. */
  memoryMb: number;
  /** `warn` tells of trouble. `info` adds start, stop and refused tokens, and `debug` requests. */
  logLevel: 'error' | 'warn' | 'info' | 'debug';
  logFormat: 'text' | 'json';
  /** Shares the board with every server that is given the same. */
  nats?: NatsSettings | undefined;
}

export interface NatsSettings {
  /** `nats://HOST:PORT` or `tls://HOST:PORT`; for a cluster, several with commas. */
  url: string;
  /** Names the streams and subjects, so that several boards can share one NATS. */
  board: string;
  /** What the other servers call this one in `sources`. */
  serverName: string;
  /** `USER:PASSWORD`, or a token, unless the URL holds one. */
  login?: string | undefined;
  /** A .creds file, or one that holds an NKey seed. */
  credentialsFile?: string | undefined;
  caFile?: string | undefined;
  certFile?: string | undefined;
  keyFile?: string | undefined;
  /** How many NATS nodes hold a board that this server creates: by default three, on a cluster. */
  replicas?: number | undefined;
  /** By how much the servers' clocks may differ. A lease ends this much after its time. */
  clockSkewMs: number;
  /** How long NATS, or another server, may be silent before it counts as gone. */
  timeoutMs: number;
  /** How much the stream grows, at least, between two checkpoints. */
  checkpointBytes: number;
  /** The size limit of each stream, when this server is the one to create them. */
  maxBytes?: number | undefined;
}
