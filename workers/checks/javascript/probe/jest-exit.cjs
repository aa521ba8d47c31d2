// Jest reports nothing if a test calls process.exit. Here that test gets an error, as in Vitest.
'use strict';

const childProcess = require('child_process');
const { existsSync, writeFileSync } = require('fs');
const { builtinModules } = require('module');
const { join } = require('path');
const { noteWritten, out } = require('./recorder.cjs');

const EXITED = join(out, 'exited');
const PRELOAD = `--require=${__filename}`;
const SHARED = 'assert buffer child_process crypto dns events fs fs/promises http https net os path \
querystring stream timers tls url util zlib';

// Each test file has modules of its own, but for Node's. A change to one counts as a file written.
function watchNodesModules() {
  const read = (name) => Object.getOwnPropertyDescriptors(require(name));
  const names = SHARED.split(' ').filter((name) => builtinModules.includes(name));
  const before = names.map(read);
  process.on('exit', () => {
    names.forEach((name, index) => {
      for (const [key, { value }] of Object.entries(read(name))) {
        const old = before[index][key] || {};
        if (!old.get && !Object.is(old.value, value)) noteWritten(`node:${name}.${key}`);
      }
    });
  });
}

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
watchNodesModules();
