export const DEFAULT_PROJECT = 'default';

/** Stands in for the project of a stream or a record that has none. No project can be named so. */
export const WHOLE_SERVER = '';
