const KIB = 1024;
const MIB = 1024 * KIB;

export const LIMITS = {
  requestBytes: MIB,
  nestingLevels: 32,
  /** Leaves room for headers in a NATS message of 1 MiB. */
  transactionBytes: 900 * KIB,
  nameBytes: 200,
  summaryCharacters: 200,
  /** Of a message or a note, in a signal and on the blackboard. */
  noteCharacters: 2_000,
  messageCharacters: 16_000,
  namesPerMessage: 100,

  pathsPerClaim: 1_000,
  filesPerCheck: 20_000,
  /** Past these, a check's answer names one claim for each further file, and cuts claims short. */
  rowsPerCheck: 100_000,
  checkBytes: 32 * MIB,
  pathBytes: 1_024,
  pathAlternatives: 64,
  /** The work of matching a request's paths, beyond what its own size and its answer's take. */
  pathSteps: 1_000_000,
  /** A check works in slices, so each of its files earns this much again. */
  pathStepsPerFile: 50_000,

  connections: 20_000,
  subscriptionsPerConnection: 64,
  subscriptions: 100_000,
  callsPerConnection: 4_096,
  liveBytesPerConnection: MIB,
  unsentBytes: 512 * MIB,
  writers: 64,
  callsPerMailbox: 32_768,
  /** Small writes under way at once, split among the busy clients. Others weigh more. */
  sharedCalls: 512,
  /** The same for pipelined HTTP requests, which are refused where a socket's calls only wait. */
  sharedRequests: 2_048,
  /** Of one token at one address. Together they are less than a mailbox holds. */
  callsPerClient: 20_000,
  waitsPerClient: 12_000,
  /** Of the connections and of the subscriptions, what one token may hold. */
  shareOfToken: 0.9,
  /** The one body that is read from a caller without a token. */
  signInBytes: 4 * KIB,
  /** Changes that the board or the journal holds for the builder's next pass. */
  unreadChanges: 200_000,

  projects: 1_000,
  peersPerProject: 20_000,
  announcementsPerPeer: 256,
  departedRows: 32,
  overlapRows: 100,
  signalsPerProject: 10_000,
  claimsPerProject: 100_000,
  waitersPerProject: 500,
  ticketsPerProject: 100_000,
  /** Further ones are kept, but nothing is found by them. */
  labelsPerTicket: 100,
  /** The history of tickets: the newest this many changes, within this size. */
  changesPerProject: 50_000,
  changeBytesPerProject: 8 * MIB,
  /** Of larger claims a handover keeps no copy, so they are not granted anew to a late taker. */
  heldBytesPerHandover: 64 * KIB,
  /** Reviews, and handovers: this many open ones, and the newest this many that ended. */
  requestsPerProject: 10_000,
  /** Open ones. Of those that ended, the newest `requestsPerProject` are kept. */
  landingsPerProject: 1_000,
  /** Of a conflict, or of what is uncommitted. */
  filesNamed: 20,
  /** The end of a check's output. */
  outputCharacters: 4_000,
  attemptsPerTicket: 10,
  filesInReview: 200,
  /** Of one review, and the newest of a project's. */
  diffBytes: 400 * KIB,
  diffBytesPerProject: 16 * MIB,
  questionsPerProject: 1_000,
  /** Comments, and other messages, each. Beyond these settled ones go; at twice, new ones are refused. */
  messagesPerProject: 50_000,
  messageBytesPerProject: 16 * MIB,
  unreadMessagesPerName: 5_000,
  /** What else inboxes hold for one name, and for all. Beyond these a notice replaces the oldest. */
  newsPerName: 1_000,
  newsPerProject: 50_000,
  newsBytesPerProject: 16 * MIB,
  /** Of the events that name many agents, which every reader looks through. */
  newsBytesForMany: 2 * MIB,
  /** One for each reader of a name that several share. */
  bookmarksPerProject: 40_000,
  /** The names that a project remembers. */
  agentsPerProject: 4_000,
  consumersPerLog: 10_000,
  graphsPerProject: 1_000,
  entitiesPerGraph: 1_000_000,
  /** Those that have not been revoked. */
  tokens: 10_000,
  namesPerToken: 100,
  /** Browsers that are signed in. Beyond these, the one that signed in longest ago is signed out. */
  sessionsPerToken: 250,

  pageRows: 10_000,
  pageBytes: 4 * MIB,
  /** One message of the feed, and one page of a ticket bootstrap. */
  feedMessageBytes: 256 * KIB,
  /** One page of an inbox, and the comments that come with a ticket. */
  newsBytes: 12 * KIB,
  ticketsPerPage: 500,
  /** So few events are read on the spot: the trip to the pool would cost more. */
  nearEvents: 500,
  waitSeconds: 45,
  profileSeconds: 45,
  leaseSeconds: 7 * 24 * 3_600,
  /** The board keeps its answers in memory, so they are bounded by count as well as by age. */
  boardReceipts: 100_000,
} as const;

export const TIMES = {
  heartbeatMs: 15_000,
  /** A connection that has confirmed nothing for this many heartbeats is closed. */
  silentHeartbeats: 4,
  /** For a request's headers. The whole request has twice that. */
  requestTimeoutMs: 30_000,
  refreshMs: 30_000,
  idleMs: 60_000,
  presenceMs: 10 * 60_000,
  sessionMs: 30 * 24 * 3_600_000,
  receiptMs: 24 * 3_600_000,
  /** News for a client's name waits this long for its other agents, once one has read it. */
  sharedNewsMs: 24 * 3_600_000,
  retainMs: 30 * 24 * 3_600_000,
  leaseSeconds: 600,
  graceMs: 60_000,
  keepPlaceMs: 60_000,
  /** A timer that is set for longer fires at once. */
  longestTimerMs: 2 ** 31 - 1,
} as const;
