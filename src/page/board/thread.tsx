// Messages one below the other, and the box in which the next is written. A ticket and an agent
// each have one.
import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { CallInput } from '../../client/index.js';
import type { BoardMessage } from '../../protocol/rows.js';
import { clip, oneLine } from '../../protocol/text.js';
import { useReadMarks } from '../live/inbox.js';
import { useProjectClient } from '../live/project-client.js';
import { figure } from '../model/text.js';
import { commentWords } from '../model/timeline.js';
import { Reason, TextBox } from '../ui/form.js';
import { Icon } from '../ui/icon.js';
import { Age, AgentName } from '../ui/labels.js';
import { Markdown } from '../ui/markdown.js';
import { warnOfUnknown } from '../ui/notices.js';
import { useOtherAnswer } from './answers.js';

const ENTRIES_PER_STEP = 50;
const QUOTED_CHARACTERS = 160;

/** Something that stands among the messages. */
export interface Entry {
  id: string;
  tsMs: number;
  draw: () => VNode;
}

export interface Composer {
  text: string;
  setText: (text: string) => void;
  /** The question that the text answers. Only the person changes that while there is text. */
  question: BoardMessage | undefined;
  choose: (question: string | undefined) => void;
  /** The person's last message, which is brought into view. */
  sent: string | undefined;
  /** Is told the button's value: the question's id, or nothing for a plain message. */
  send: (replyTo: string) => Promise<void>;
}

export function isOpenQuestion({ ask, reply }: BoardMessage): boolean {
  return ask === true && reply === undefined;
}

/** It starts on the `asked` question, or else on the only open one. */
export function useComposer(
  messages: readonly BoardMessage[] | undefined,
  address: Pick<CallInput<'messages/send'>, 'to' | 'ticket'>,
  asked?: string,
): Composer {
  const client = useProjectClient();
  const [text, setText] = useState('');
  const [sent, setSent] = useState<string>();
  const [choice, setChoice] = useState(asked === undefined ? undefined : { id: asked });
  const [only, second] = messages?.filter(isOpenQuestion) ?? [];
  const id = choice?.id ?? (only && !second ? only.id : '');
  const chosen = messages?.find((message) => message.id === id);
  const question = chosen && (isOpenQuestion(chosen) || text !== '') ? chosen : undefined;
  return {
    text,
    question,
    sent,
    setText(typed) {
      // What the box said as the writing began holds, whatever comes or goes on the board.
      if (messages || !choice) setChoice({ id: question?.id ?? '' });
      setText(typed);
    },
    choose: (other = '') => setChoice({ id: other }),
    async send(replyTo) {
      const to = replyTo ? { replyTo } : address;
      const { message, unknownNames } = await client.write('messages/send', { ...to, text });
      warnOfUnknown(unknownNames);
      setSent(message.id);
      setChoice({ id: '' });
      setText('');
    },
  };
}

export function ComposerBox({ label, composer }: { label: string; composer: Composer }): VNode {
  const { text, setText, question, choose } = composer;
  const isLate = question?.reply !== undefined;
  const otherAnswer = useOtherAnswer(isLate ? question.id : undefined);
  return (
    <>
      <Reason reason={isLate && otherAnswer} />
      {question && (
        <div class="answering" role="status">
          <Icon name="question" />
          <p>
            Answering <AgentName agent={question.agent} />: <Quote message={question} />
          </p>
          <button
            type="button"
            class="icon-button"
            aria-label="Don’t answer this question"
            onClick={() => choose(undefined)}
          >
            <Icon name="close" />
          </button>
        </div>
      )}
      <TextBox key="text" isBare label={label} rows={2} value={text} onChange={setText} />
    </>
  );
}

/** Ctrl+Enter presses the one that stands out. */
export function ComposerButtons({ verb, composer }: { verb: string; composer: Composer }): VNode {
  const { text, question } = composer;
  return (
    <>
      <button class={question ? 'button' : 'button primary sends'} disabled={!text.trim()}>
        {verb}
      </button>
      {question && (
        <button class="button primary sends" value={question.id} disabled={!text.trim()}>
          Send as answer
        </button>
      )}
    </>
  );
}

interface ThreadProps {
  label: string;
  messages: readonly BoardMessage[];
  others: readonly Entry[];
  composer: Composer;
  /** It keeps its end in view, as a chat does. */
  followsEnd?: boolean;
  /** Where a message went, if the thread doesn't imply that. */
  addressOf?: (message: BoardMessage) => ComponentChildren;
}

/** Oldest first. */
export function Thread(props: ThreadProps): VNode {
  const { label, messages, others, composer, followsEnd, addressOf } = props;
  const { canWrite } = useProjectClient();
  const [limit, setLimit] = useState(ENTRIES_PER_STEP);
  const list = useRef<HTMLUListElement>(null);
  const byId = new Map(messages.map((message) => [message.id, message]));

  const answer = ({ id }: BoardMessage): void => {
    composer.choose(id);
    list.current?.closest('form')?.querySelector<HTMLElement>('footer textarea')?.focus();
  };
  const drawMessage = (message: BoardMessage): VNode => {
    const { id, agent, text, replyTo = '', tsMs } = message;
    const answered = byId.get(replyTo);
    const isChosen = id === composer.question?.id;
    return (
      <li key={id} class={isChosen ? 'comment chosen' : 'comment'}>
        <p>
          <AgentName agent={agent} /> {commentWords(message, answered)}
          {addressOf?.(message)} <Age sinceMs={tsMs} />
        </p>
        {answered && <Quote message={answered} />}
        <Markdown text={text} />
        {canWrite && isOpenQuestion(message) && !isChosen && (
          <button
            type="button"
            class="button"
            aria-label={`Answer: ${clip(text, QUOTED_CHARACTERS)}`}
            onClick={() => answer(message)}
          >
            Answer this
          </button>
        )}
      </li>
    );
  };
  const entries = [
    ...others,
    ...messages.map((it) => ({ id: it.id, tsMs: it.tsMs, draw: () => drawMessage(it) })),
  ].sort((left, right) => left.tsMs - right.tsMs);
  const shown = entries.slice(-limit);
  useReadMarks(shown.flatMap(({ id }) => byId.get(id) ?? []));

  const end = followsEnd ? shown.at(-1)?.id : byId.get(composer.sent ?? '')?.id;
  useLayoutEffect(() => {
    if (end) list.current?.lastElementChild?.scrollIntoView({ block: 'nearest' });
  }, [end]);

  return (
    <>
      {entries.length > limit && (
        <button type="button" class="button" onClick={() => setLimit(limit + ENTRIES_PER_STEP)}>
          Show earlier ones ({figure(entries.length - limit)})
        </button>
      )}
      <ul ref={list} class="thread" aria-label={label}>
        {shown.map(({ draw }) => draw())}
      </ul>
    </>
  );
}

function Quote({ message }: { message: BoardMessage }): VNode {
  return <q>{clip(oneLine(message.text), QUOTED_CHARACTERS)}</q>;
}
