// What the client needs of the network. `#transport` resolves to Node's or the browser's.

export interface HttpRequest {
  method: string;
  headers: Record<string, string>;
  body: string | undefined;
  signal: AbortSignal;
}

export interface HttpAnswer {
  status: number;
  body: string;
}

export type RequestHttp = (url: string, request: HttpRequest) => Promise<HttpAnswer>;

export interface Socket {
  send(text: string): void;
  /** Returns at once, without waiting for a server that may be gone. */
  close(): void;
}

/** An HTTP answer in place of the upgrade, or the fault that ended the socket. */
export type SocketEnd = HttpAnswer | { fault: unknown };

export interface SocketListeners {
  onOpen(): void;
  onText(text: string): void;
  /** May be called more than once; the first call says why. */
  onEnd(end: SocketEnd): void;
}

/** Takes an `http:` or `https:` URL. No listener is called before it returns. */
export type OpenSocket = (
  url: string,
  headers: Record<string, string>,
  listeners: SocketListeners,
) => Socket;
