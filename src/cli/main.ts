#!/usr/bin/env node
import { Command } from 'commander';
import { addServeCommand } from './serve.js';

const program = new Command('boardcast');
addServeCommand(program);
await program.parseAsync();
