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
}
