export function splitAgent(agent: string): { client: string; address?: string } {
  const at = agent.indexOf('@');
  return at < 0 ? { client: agent } : { client: agent.slice(0, at), address: agent.slice(at + 1) };
}
