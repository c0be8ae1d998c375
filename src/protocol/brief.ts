import { asRefusal } from './errors.js';

/** Reads the blackboard in its brief form, or in full from a server that is too old to have that. */
export async function briefly<Answer>(
  read: (form: { brief?: true }) => Promise<Answer>,
): Promise<Answer> {
  try {
    return await read({ brief: true });
  } catch (error) {
    if (asRefusal(error).details?.field !== 'brief') throw error;
    return read({});
  }
}
