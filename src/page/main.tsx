import { render } from 'preact';
import { App } from './shell/app.js';
import { keepFocus } from './ui/focus.js';

keepFocus();
render(<App />, document.body);
