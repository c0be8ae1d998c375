import type { OpenSocket, RequestHttp, SocketEnd } from './transport.js';

const CLOSED: SocketEnd = { fault: 'the connection closed' };

export const requestHttp: RequestHttp = async (url, request) => {
  const response = await fetch(url, request);
  return { status: response.status, body: await response.text() };
};

/** A page can't set a socket's headers: its token travels by cookie. */
export const openSocket: OpenSocket = (url, _headers, listeners) => {
  const socket = new WebSocket(url.replace(/^http/, 'ws'));
  let isExplained = false;
  socket.onopen = () => {
    isExplained = true;
    listeners.onOpen();
  };
  socket.onmessage = ({ data }: MessageEvent<string>) => listeners.onText(data);
  socket.onclose = () => {
    if (isExplained) listeners.onEnd(CLOSED);
    else void askWhyRefused(url).then((end) => listeners.onEnd(end));
  };
  return {
    send: (text) => socket.send(text),
    close() {
      isExplained = true;
      socket.close();
    },
  };
};

/** A browser hides the answer to a failed upgrade, but shows it for a plain request. */
async function askWhyRefused(url: string): Promise<SocketEnd> {
  try {
    const response = await fetch(url);
    const { status } = response;
    return status === 401 || status === 403 ? { status, body: await response.text() } : CLOSED;
  } catch (fault) {
    return { fault };
  }
}
