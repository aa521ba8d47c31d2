// Jest reports nothing if a test calls process.exit. Here that test gets an error, as in Vitest.
'use strict';

const childProcess = require('child_process');
const { existsSync, writeFileSync } = require('fs');
const { join } = require('path');
const { out } = require('./recorder.cjs');
const { watchProcess } = require('./leftovers.cjs');

const EXITED = join(out, 'exited');
const PRELOAD = `--require=${__filename}`;

const { exit } = process;
process.exit = function (...args) {
  const error = new Error(`process.exit was called with ${args.join(', ') || 'no code'}`);
  // Jest gives the tests a function of its own, which calls this one.
  if (!String(error.stack).split('\n').slice(2, 3).join().includes('/jest-runner/')) {
    return exit.apply(this, args);
  }
  writeFileSync(EXITED, '');
  throw error;
};

if (process.execArgv.includes(PRELOAD)) {
  process.execArgv = process.execArgv.filter((word) => word !== PRELOAD);
} else {
  const { fork } = childProcess;
  childProcess.fork = function (path, ...rest) {
    const [args, options] = rest;
    if (!/\/jest-worker\//.test(path) || !options) return fork.call(this, path, ...rest);
    const execArgv = [...(options.execArgv || process.execArgv), PRELOAD];
    return fork.call(this, path, args, { ...options, execArgv });
  };
  // A test may catch the error and pass, though it would have ended Jest.
  process.on('exit', () => {
    if (existsSync(EXITED)) process.exitCode = 1;
  });
}
watchProcess();
