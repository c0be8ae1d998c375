import type { OpenSocket, RequestHttp, SocketEnd } from './transport.js';

const CLOSED: SocketEnd = { fault: 'the connection closed' };

export const requestHttp: RequestHttp = async (url, request) => {
  const response = await fetch(url, request);
  return { status: response.status, body: await response.text() };
};

export const openSocket: OpenSocket = (url, headers, listeners) => {
  const socket = new WebSocket(url.replace(/^http/, 'ws'), protocolsFor(headers));
  let isExplained = false;
  socket.onopen = () => {
    isExplained = true;
    listeners.onOpen();
  };
  socket.onmessage = ({ data }: MessageEvent<string>) => listeners.onText(data);
  socket.onclose = () => {
    if (isExplained) listeners.onEnd(CLOSED);
    else void askWhyRefused(url, headers).then((end) => listeners.onEnd(end));
  };
  return {
    send: (text) => socket.send(text),
    close() {
      isExplained = true;
      socket.close();
    },
  };
};

/** A page can't set a socket's headers, so a token goes as a subprotocol. The server picks the first. */
function protocolsFor({ authorization }: Record<string, string>): string[] {
  // No real token has other characters, and the browser would throw at some.
  const token = authorization?.slice('Bearer '.length).replace(/[^\w.-]/g, '~');
  return token === undefined ? [] : ['boardcast', `bearer.${token}`];
}

/** A browser hides the answer to a failed upgrade, but shows it for a plain request. */
async function askWhyRefused(url: string, headers: Record<string, string>): Promise<SocketEnd> {
  try {
    const response = await fetch(url, { headers });
    const { status } = response;
    return status === 401 || status === 403 ? { status, body: await response.text() } : CLOSED;
  } catch (fault) {
    return { fault };
  }
}
