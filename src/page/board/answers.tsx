// Questions are answered on their cards, which come and go. So the unsent answers are kept here.
import type { VNode } from 'preact';
import { LIMITS } from '../../protocol/limits.js';
import type { Question } from '../../protocol/rows.js';
import { clip } from '../../protocol/text.js';
import { Cell, useCell } from '../live/cell.js';
import { type ProjectClient, useProjectClient } from '../live/project-client.js';
import { useList } from '../live/reading.js';
import type { Need } from '../model/needs.js';
import { confirm } from '../ui/confirm.js';
import { Folded } from '../ui/folded.js';
import { Reason, TextBox, useSubmission } from '../ui/form.js';
import { Markdown } from '../ui/markdown.js';
import { tell } from '../ui/notices.js';

export const unsentAnswers = new Cell<{ project: string; need: Need; text: string }[]>([]);

addEventListener('beforeunload', (event) => {
  if (unsentAnswers.value.length > 0) event.preventDefault();
});

/** The blackboard has only the start of a long question. */
export function QuestionText({ question }: { question: Question }): VNode {
  const isCut = question.text.length >= LIMITS.noteCharacters - 1;
  const input = isCut && { message: question.id };
  const { rows } = useList('messages/list', input, (page) => page.messages);
  return (
    <Folded>
      <Markdown text={(rows?.[0] ?? question).text} />
    </Folded>
  );
}

/** Any reply ends a question, and this one tells an asker that is still there not to wait. */
export function dismissQuestion(client: ProjectClient, id: string): Promise<void> {
  return confirm({
    title: 'Dismiss this question?',
    verb: 'Dismiss it',
    current: () => client.feed.latest.board?.questions.find((open) => open.id === id),
    gist: () => id,
    text: ({ agent, text }) => (
      <>
        <p class="quoted">{clip(text, 300)}</p>
        <p>It leaves the board, and {agent} is told that no answer will come.</p>
      </>
    ),
    act: () => client.write('messages/send', { replyTo: id, text: 'Dismissed without an answer.' }),
  });
}

/** For a person who is still writing an answer to a question that has ended. */
export function useOtherAnswer(id: string | undefined): string {
  const { signals } = useCell(useProjectClient().feed.state);
  const answer = id && signals.find(({ about }) => about === id);
  const words = answer ? `: ${answer.agent} wrote “${answer.summary}”` : '';
  return `Somebody else has answered${words}. Send yours too, or clear it.`;
}

export function AnswerBox({
  need,
  isOpen,
}: {
  need: Need & { kind: 'question' };
  isOpen: boolean;
}): VNode {
  const client = useProjectClient();
  const [{ project }, { id, agent }] = [client, need.row];
  const isThis = (unsent: { project: string; need: Need }): boolean =>
    unsent.project === project && unsent.need.row.id === id;
  const text = useCell(unsentAnswers).find(isThis)?.text ?? '';
  const otherAnswer = useOtherAnswer(isOpen ? undefined : id);
  const setText = (typed: string): void => {
    const others = unsentAnswers.value.filter((unsent) => !isThis(unsent));
    unsentAnswers.set(typed ? [...others, { project, need, text: typed }] : others);
  };
  const { isBusy, reason, handlers } = useSubmission(async () => {
    await client.write('messages/send', { replyTo: id, text });
    setText('');
    tell(`Answered ${agent}.`);
  });
  return (
    <form class="answer" {...handlers}>
      <TextBox isBare label="Your answer" rows={1} value={text} onChange={setText} />
      <button
        class="button sends"
        aria-label={`Send your answer to ${agent}`}
        disabled={!text.trim()}
      >
        Send
      </button>
      <Reason reason={reason ?? (!isOpen && !isBusy && otherAnswer)} />
    </form>
  );
}
